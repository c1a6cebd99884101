#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "sched/dispatcher.h"

namespace weft::detail {

// The dispatchers of one run of the runtime, and how many of their cores are serving. The Runtime
// owns it and fills it before any core starts. Any thread may call it, except where noted.
class CoreTable {
 public:
  explicit CoreTable(int maxCores) : dispatchers_(maxCores + 2) {}

  void add(Dispatcher& dispatcher) { dispatchers_[indexOf(dispatcher.id())] = &dispatcher; }

  // The shared core, the grantable cores by their ids, and last the background core.
  std::span<Dispatcher* const> all() const { return dispatchers_; }
  int maxCores() const { return static_cast<int>(dispatchers_.size()) - 2; }
  Dispatcher& operator[](CoreId id) const { return *dispatchers_.at(indexOf(id)); }
  Dispatcher& shared() const { return *dispatchers_[kSharedCore]; }

  // The cores in the role kServing. While there is none, the shared core sees to I/O and timers.
  int servingCores() const { return servingCores_.load(); }

  // Only the CoreManager calls this, under its mutex.
  void setRole(Dispatcher& core, CoreRole role);

  // Wakes each core that may be asleep, except the background core, so that it checks again
  // whether I/O and timers are now its job.
  void interruptSleepers() const;

 private:
  std::size_t indexOf(CoreId id) const {
    return id == kBackgroundCore ? dispatchers_.size() - 1 : id;
  }

  std::vector<Dispatcher*> dispatchers_;
  // This and the cores' kAsleep flags are sequentially consistent: of two threads that each write
  // one and read the other, at least one sees the other's write.
  alignas(kCacheLinePair) std::atomic<int> servingCores_{0};
};

}  // namespace weft::detail
