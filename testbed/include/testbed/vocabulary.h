// The names from support/ for time, waiting and samples, which the testbed uses unqualified.
#pragma once

#include "support/interruption.h"
#include "support/statistics.h"

namespace weft::testbed {

using support::Clock;
using support::kNoValue;
using support::median;
using support::percentile;
using support::Samples;
using support::Seconds;
using support::sleepFor;
using support::throwIfInterrupted;
using support::waitUntil;

}  // namespace weft::testbed
