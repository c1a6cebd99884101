// The loads under which `weft-bench batching` compares servers, and the flag that chooses among
// them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/vocabulary.h"
#include "testbed/workload.h"

namespace weft::bench::batching {

// One load on one server, and what Weft is held to under it. It is a plain value.
struct Case {
  enum class Goal {
    kCpuTime,         // At saturation, at most `limit` times stock's CPU time per request.
    kThroughput,      // At saturation, at least `limit` times stock's throughput.
    kOwnCoreCpuTime,  // As kCpuTime, but with a second core, whose time does not count.
    kLatency,         // At kLightRate, at most `limit` times the p50 and p99 without held writes.
  };

  // For --case.
  std::string name;
  std::string description;
  Protocol protocol = Protocol::kMemcached;
  // For each of the server's cores.
  std::uint32_t connections = 0;
  // How many requests a connection sends at once.
  std::uint32_t depth = 1;
  Goal goal = Goal::kCpuTime;
  double limit = 0;
  bool isPartOfQuickRun = false;
};

// Requests per second in all. At this rate a worker seldom has two replies to send together.
inline constexpr double kLightRate = 5000;

// The cases that --case names, or else the usual ones. Throws UsageError for an unknown name.
std::vector<Case> chooseCases(bool quick);

}  // namespace weft::bench::batching
