#pragma once

#include <chrono>
#include <vector>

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

// Decides how many cores a load needs. Pure: samples in, decisions out.
//
// From one core up it follows section 6.3.2 of Qin's dissertation. Threads that queue mean that
// another core is needed. The utilisation at that moment is remembered as what those cores could
// carry, and the extra core goes back when utilisation falls clearly below it.
//
// Between none and one there is no queue to go by, since the kernel, not other threads, delays
// the shared core. So the first core follows utilisation: it comes quickly and goes slowly.
class CoreEstimator {
 public:
  // The number of cores to ask for. Callers apply their own bounds.
  int update(const LoadSample& sample);

 private:
  bool needsAnyCore(const LoadSample& sample);
  double shrinkBelow(int cores) const;

  bool active_ = false;
  // One bit for each recent sample, newest lowest: whether it showed real work.
  unsigned recentWork_ = 0;
  // While active: how long the current window has lasted, and the busy time in it.
  std::chrono::duration<double> window_{};
  std::chrono::duration<double> busyInWindow_{};
  // At index n, the utilisation at which n cores last proved too few; zero if they never have.
  std::vector<double> capacity_;
};

}  // namespace weft
