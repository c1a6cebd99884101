// The part of `weft-bench mixed` that compares Redis on Weft with other ways to get more out of
// Redis.
#pragma once

#include <vector>

#include "bench/experiment.h"
#include "testbed/workload.h"

namespace weft::bench {

// Measures the peers that are installed under each of `workloads`, which differ in their number of
// clients. Adds a table, a plot and notes to `report`.
void compareRedisPeers(const std::vector<Workload>& workloads, const Effort& effort,
                       Report& report);

}  // namespace weft::bench
