#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "weft/core_estimator.h"

namespace weft::policies {

// Finds the fewest cores on which no more than a given share of latencies is over target. Pure.
//
// It counts latencies in a window. One with clearly too many misses adds cores at once, and the
// utilisation at that moment is remembered as too much for the cores held. A full window with few
// misses gives a core back, unless that is remembered to fail. The memory fades, each time more
// slowly, so that a mistake is tried again without oscillating.
class LatencyController {
 public:
  explicit LatencyController(double percentile) : allowedShare_(1 - percentile / 100) {}

  // `misses` of the interval's `samples` were over target. Returns the cores to ask for.
  int update(const LoadSample& load, std::int64_t samples, std::int64_t misses);

 private:
  using Seconds = std::chrono::duration<double>;

  struct Window {
    Seconds length{};
    Seconds busy{};
    // Core time that runnable threads spent behind others.
    Seconds queued{};
    double samples = 0;
    double misses = 0;
  };

  struct Failure {
    double utilization = 0;
    Seconds at{};
    Seconds rememberedFor{};
  };

  int grow(const LoadSample& load, double utilization);
  int shrink(double utilization) const;

  double allowedShare_;
  Seconds now_{};
  int cores_ = 0;
  int wanted_ = 0;
  Window window_;
  // Misses beyond those allowed that were too few to act on in their own windows.
  double earlierExcess_ = 0;
  // At index n: when n cores last missed the target.
  std::vector<Failure> failures_;
};

}  // namespace weft::policies
