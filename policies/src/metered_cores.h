#pragma once

#include <utility>
#include <vector>

#include "weft/core_estimator.h"
#include "weft/core_policy.h"

namespace weft::policies {

// A list of cores, and what they did while they were on it.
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

  // The statistics since the last call.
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
  // Indexed by CoreId.
  std::vector<Statistics> readings_;
  Statistics unreported_;
};

// `cores` did `dedicated` while the shared core did `shared`, `share` of it for the same threads.
// The shared core always exists, so its time is the length of the interval.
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
