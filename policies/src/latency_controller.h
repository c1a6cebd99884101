#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "weft/core_estimator.h"

namespace weft::policies {

// Finds the fewest cores on which no more than a given share of latencies miss the target. The
// latency policy owns one and calls it from tick(), so from one thread at a time. It reads no clock
// and calls nothing in the runtime.
//
// It counts latencies and misses in a window of time:
//
// - As soon as a window has clearly too many misses, it asks for more cores. It also records a
//   Failure: that this number of cores was too few at this utilisation.
// - If a window ends with few misses, it gives cores back, but does not go down to a number that
//   has failed at a similar utilisation.
//
// A Failure expires, so that a number of cores that failed by chance is tried again. Each time that
// the same number fails again, its Failure lasts twice as long, so the count does not oscillate.
class LatencyController {
 public:
  explicit LatencyController(double percentile) : allowedShare_(1 - percentile / 100) {}

  // `misses` of the interval's `samples` were over target. Returns the cores to ask for.
  int update(const LoadSample& load, std::int64_t samples, std::int64_t misses);

 private:
  using Seconds = std::chrono::duration<double>;

  // Totals since the current window began.
  struct Window {
    Seconds length{};
    Seconds busy{};
    // Core time that runnable threads spent behind others.
    Seconds queued{};
    double samples = 0;
    double misses = 0;
  };

  // The last time that some number of cores missed the target.
  struct Failure {
    double utilization = 0;
    Seconds at{};
    Seconds rememberedFor{};
  };

  int grow(const LoadSample& load, double utilization);
  int shrink(double utilization) const;

  double allowedShare_;
  // The sum of all intervals so far.
  Seconds now_{};
  // The cores held at the last update, and those asked for.
  int cores_ = 0;
  int wanted_ = 0;
  Window window_;
  // Misses beyond those allowed, carried over from earlier windows that had too few to act on.
  double earlierExcess_ = 0;
  // For how long the cores have been busy, with threads waiting, and no latency has been counted.
  Seconds stuckFor_{};
  // At index n: when n cores last missed the target.
  std::vector<Failure> failures_;
};

}  // namespace weft::policies
