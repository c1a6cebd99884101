#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <stop_token>

#include "sched/core_table.h"
#include "sched/exclusive_cores.h"
#include "sched/placer.h"
#include "thread/thread_pool.h"
#include "weft/semaphore.h"

namespace weft::detail {

// The creations that may have to wait: for a slot, for a stack, or for an exclusive core. The
// Runtime owns it. Any thread may call it, and a plain kernel thread must hold a RunRef.
//
// Each of the three has a line in which creators are served in turn. The one for slots is the
// Backlog. In the other two, the first creator polls and the rest sleep, because a thread that ends
// does not stop to look for waiters.
class CreationWaits {
 public:
  // `awaitsKernel()` says whether some thread may be waiting for a descriptor or for a helper.
  CreationWaits(const CoreTable& cores, Placer& placer, ThreadPool& pool, ExclusiveCores& exclusive,
                std::function<bool()> awaitsKernel);

  // Starts a thread for which Placer::create() has just found no room or no stack. Returns and
  // throws as createThreadOrWait() does.
  ThreadId create(ThreadClass threadClass, const Closure& closure, Deadline deadline,
                  const std::stop_token& stop);

  // Starts an exclusive thread, as createThreadOrWait() does.
  ThreadId createExclusive(const Closure& closure, Deadline deadline, const std::stop_token& stop);
  // The same, as createThreadWithClass() does.
  ThreadId tryCreateExclusive(const Closure& closure);

 private:
  std::optional<ThreadClass> reserveUnlessAwaited();
  std::optional<ThreadClass> awaitExclusiveClass(Deadline deadline, const std::stop_token& stop);
  void awaitEmptyCore(ThreadClass exclusiveClass);
  Thread* awaitStack(Deadline deadline, const std::stop_token& stop);
  bool isAnotherThreadActive() const;

  const CoreTable& cores_;
  Placer& placer_;
  ThreadPool& pool_;
  ExclusiveCores& exclusive_;
  const std::function<bool()> awaitsKernel_;

  // The first creator in each line has its permit.
  Semaphore stackLine_{1};
  Semaphore exclusiveLine_{1};
  std::atomic<int> exclusiveWaiters_{0};
  std::atomic<bool> hasExplainedExclusiveWait_{false};
};

}  // namespace weft::detail
