#pragma once

#include <cstdint>
#include <vector>

#include "sched/core_table.h"
#include "sched/dispatcher.h"
#include "thread/thread_pool.h"

namespace weft::detail {

// Moves threads away from a *stalled* core: one whose running thread computes or blocks in the
// kernel without yielding. The Runtime owns it. Idle cores and the Monitor call it.
class Takeover {
 public:
  Takeover(const CoreTable& cores, ThreadPool& pool);

  // Has `idle` take over from each core that has been in the same turn since the last such call.
  void rescueStalledCores(Dispatcher& idle, Time now);

  // Places anew the threads that wait behind the turn that `seenActivity` belongs to, starting on
  // `preferred` if that is set. Returns how many they were.
  int moveThreadsFrom(Dispatcher& stalled, std::uint64_t seenActivity, Dispatcher* preferred);

 private:
  const CoreTable& cores_;
  ThreadPool& pool_;
  const bool canSeize_;

  // Guards the two fields after it.
  KernelMutex mutex_;
  Time nextRescue_;
  // Each core's DispatchLock::activity() at the last rescue, by CoreId.
  std::vector<std::uint64_t> seenActivity_;
};

}  // namespace weft::detail
