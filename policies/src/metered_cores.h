#pragma once

#include <utility>
#include <vector>

#include "weft/core_estimator.h"
#include "weft/core_policy.h"

namespace weft::policies {

// A pool's list of cores, together with the statistics of the time that each spent on the list. A
// policy owns it, and changes it only in the calls that the runtime makes one at a time. Any thread
// may call list() and size().
class MeteredCores {
 public:
  explicit MeteredCores(CoreControl& control)
      : control_(control), list_(control.maxCores()), readings_(control.maxCores() + 1) {}

  const CoreList& list() const { return list_; }
  int size() const { return static_cast<int>(list_.size()); }

  void add(CoreId core) {
    readings_[core] = control_.statistics(core);
    list_.add(core);
  }

  // Does nothing if `core` is absent.
  void remove(CoreId core) {
    if (!list_.contains(core)) return;
    read(core);
    list_.remove(core);
  }

  // The sum over its cores since the last call, including cores that have left meanwhile.
  Statistics take() {
    for (std::size_t index = 0; index < list_.size(); ++index) read(list_[index]);
    return std::exchange(unreported_, {});
  }

 private:
  void read(CoreId core) {
    const Statistics now = control_.statistics(core);
    unreported_ += now - std::exchange(readings_[core], now);
  }

  CoreControl& control_;
  CoreList list_;
  // Each core's totals when they were last read, indexed by CoreId.
  std::vector<Statistics> readings_;
  // What has been read, and not yet returned by take().
  Statistics unreported_;
};

// Makes a pool's LoadSample for one interval. `dedicated` has the statistics of the pool's `cores`,
// and `shared` those of the shared core, of whose work the fraction `share` counts as the pool's.
// The shared core exists all the time, so its total time is the length of the interval.
inline LoadSample loadOf(int cores, const Statistics& dedicated, const Statistics& shared,
                         double share = 1) {
  const std::chrono::duration<double> interval = shared.totalTime;
  return {.interval = shared.totalTime,
          .cores = cores,
          .utilization = share * shared.utilization() +
                         dedicated.utilization() * (dedicated.totalTime / interval),
          .loadFactor = dedicated.loadFactor()};
}

}  // namespace weft::policies
