#pragma once

#include <array>
#include <chrono>

#include "weft/detail/export.h"

namespace weft {

// What the runtime did over one interval. It is a plain value, which a policy makes for
// CoreEstimator::update().
struct LoadSample {
  std::chrono::nanoseconds interval{};
  // Dedicated cores held at its end.
  int cores = 0;
  // Busy time over the interval, summed over the cores and the shared core: 1.5 is a core and a
  // half's worth of work.
  double utilization = 0;
  // The average number of runnable threads on a dedicated core.
  double loadFactor = 0;
};

// The settings of a CoreEstimator, which keeps a copy of them.
struct EstimatorOptions {
  // The load factor to aim for: above 0, and below 56, which is the most that a core can have. A
  // lower one uses more cores and gives lower latency.
  double loadFactor = 1.45;
  // A core goes back only if this share of the others would still be spare: from 0 to below 1.
  // A higher one makes changes rarer and holds more cores.
  double hysteresis = 0.01;
};

// Decides how many cores a load needs. A policy owns one for each pool of cores, and calls it from
// tick(). It is not thread-safe. It reads no clock and calls nothing in the runtime, so its answers
// depend only on the samples.
//
// While cores are held, it asks for the number that would bring the load factor to its target. It
// changes that number only when the samples call for that by more than their noise explains. It
// never asks for more than four times what is held, so a request that is not granted does not grow.
//
// The load factor cannot tell whether the first core is needed, because on the shared core threads
// wait for other processes rather than for each other. So the estimator goes by utilisation there.
// It asks for the first core after two busy samples, and gives it back after 200 ms almost idle.
class CoreEstimator {
 public:
  CoreEstimator() = default;
  // Throws std::invalid_argument for a value that is out of range.
  WEFT_API explicit CoreEstimator(const EstimatorOptions& options);

  // The number of cores to ask for. Callers apply their own bounds. Intervals may vary in length.
  WEFT_API int update(const LoadSample& sample);

 private:
  // A moving average.
  struct Average {
    double value = 0;
    // How much history it stands for.
    double seconds = 0;
  };

  bool needsAnyCore(const LoadSample& sample);
  void observe(double need, double seconds);
  void measureNoise(double need, double seconds);
  double choose(int held);
  double errorOf(const Average& average) const;

  EstimatorOptions options_;

  // Whether there is enough work for at least one core.
  bool active_ = false;
  // One bit for each recent sample, newest lowest: whether it showed real work.
  unsigned recentWork_ = 0;
  // While active: how long the current window has lasted, and the busy time in it.
  std::chrono::duration<double> window_{};
  std::chrono::duration<double> busyInWindow_{};

  // The cores needed since the load last changed, over ever longer spans.
  std::array<Average, 5> needs_{};
  // The standard error that a second's average would have at a need of one core.
  Average noise_;
  // The share by which the need is lowered after a jump in load. It fades to zero.
  double discount_ = 0;
};

}  // namespace weft
