// The stock core policies. Each stays within Config::minCores and Config::maxCores.
#pragma once

#include <chrono>
#include <memory>
#include <string_view>
#include <vector>

#include "weft/core_policy.h"
#include "weft/detail/export.h"

namespace weft {

// Runs all classes on all cores, and sizes the request to the load, from zero cores up.
WEFT_API std::shared_ptr<CorePolicy> makeDefaultPolicy();

// Asks for `cores`, whatever the load. Throws std::invalid_argument if that is negative.
WEFT_API std::shared_ptr<CorePolicy> makeFixedPolicy(int cores);

// The setting of makeLatencyPolicy(), which copies it.
struct LatencyTarget {
  // From 50 to 99.99. This percentile of the latencies should be no longer than `latency`.
  double percentile = 99;
  std::chrono::nanoseconds latency{};
  LatencySource source = LatencySource::kSchedulingDelay;
};

// Runs all classes on the fewest cores that meet the target. Beyond the first core, it adds none
// for latency that does not come from threads queueing for a core. Throws std::invalid_argument for
// a target out of range.
WEFT_API std::shared_ptr<CorePolicy> makeLatencyPolicy(const LatencyTarget& target);

// The setting of one pool of cores for makePartitionedPolicy(), which copies it.
struct Pool {
  // The only NUMA node whose cores it takes, or -1 for any.
  int numaNode = -1;
};

// Runs thread class n on the cores of `pools[n]`, and any further classes in the first pool. Each
// pool follows its own load, from zero cores up; when cores are short, the pools that want them get
// even shares. Throws std::invalid_argument unless there are 1 to kPolicyClasses pools.
WEFT_API std::shared_ptr<CorePolicy> makePartitionedPolicy(const std::vector<Pool>& pools);

// The policy that `name` stands for. Throws std::invalid_argument, listing the forms, if none.
//   default
//   fixed:4
//   latency:p99=100us           scheduling delay; the unit is ns, us, ms or s
//   reported-latency:p99.9=2ms  what the application passes to reportLatency()
//   partitioned:any,node0,node1 a pool for each of the classes 0, 1 and 2
WEFT_API std::shared_ptr<CorePolicy> makePolicy(std::string_view name);

}  // namespace weft
