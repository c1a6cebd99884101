#pragma once

#include <array>
#include <chrono>

#include "weft/detail/export.h"

namespace weft {

// What the runtime did over one interval.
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

struct EstimatorOptions {
  // The load factor to hold: above 0 and below 56, the most that a core can show. A lower one buys
  // latency with cores.
  double loadFactor = 1.45;
  // A core goes back only if this share of the others would still be spare: from 0 to below 1.
  // A higher one makes changes rarer and holds more cores.
  double hysteresis = 0.01;
};

// Decides how many cores a load needs. Pure: samples in, decisions out.
//
// From one core up it asks for the cores that would bring the load factor to its target, once the
// samples differ from the present count by more than their noise. It never asks for more than four
// times what is held, so a request that is not granted does not grow.
//
// Between none and one there is no queue to go by, since the kernel, not other threads, delays
// the shared core. So the first core follows utilisation: it comes quickly and goes slowly.
class CoreEstimator {
 public:
  CoreEstimator() = default;
  // Throws std::invalid_argument for a value that is out of range.
  WEFT_API explicit CoreEstimator(const EstimatorOptions& options);

  // The number of cores to ask for. Callers apply their own bounds. Intervals may vary in length.
  WEFT_API int update(const LoadSample& sample);

 private:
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
  // The share of the need that is put off after a jump in load. It fades.
  double discount_ = 0;
};

}  // namespace weft
