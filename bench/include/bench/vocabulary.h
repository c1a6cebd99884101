// The names that the experiments use unqualified: all of the testbed's, and those from support/ for
// time, statistics and tables.
#pragma once

#include "support/table.h"
#include "testbed/placement.h"
#include "testbed/vocabulary.h"

namespace weft::bench {

using namespace testbed;

// The runtime has names like these too, so a using-directive would leave them ambiguous.
using support::Clock;
using support::sleepFor;
using testbed::Placement;

using support::Cell;
using support::Column;
using support::Figure;
using support::formatCell;
using support::formatNumber;
using support::formatSpread;
using support::formatTable;
using support::ratios;
using support::runInterruptibly;
using support::single;
using support::summarize;
using support::Table;

}  // namespace weft::bench
