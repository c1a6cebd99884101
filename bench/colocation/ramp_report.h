#pragma once

#include "bench/report.h"
#include "colocation/job_comparison.h"

namespace weft::bench {

// Adds to `report` the tables, the targets and the plot over time for a ramp that was measured step
// by step in each of Weft's modes.
void reportSlowRamp(const JobComparison& comparison, const LoadProfile& profile, Report& report);

}  // namespace weft::bench
