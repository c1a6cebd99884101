// What the cores of one run share, and the placement of threads on them.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "backlog.h"
#include "core.h"
#include "poller.h"
#include "thread_pool.h"
#include "timer_queue.h"
#include "weft/core_policy.h"

namespace weft::detail {

class BlockingCalls;

// Thread-safe.
class Scheduler {
 public:
  // Has the shared core and `maxCores` more, all closed.
  Scheduler(CorePolicy& policy, int maxCores, std::size_t stackSize, BlockingCalls& blockingCalls);

  // ---- Placement ----

  // `local` is Core::current(). A false id if there is no room; `closure` is then untouched.
  ThreadId create(Core* local, ThreadClass threadClass, const Closure& closure) noexcept;

  // Finds a slot, now or later, for a runnable thread that has none and that the caller has to
  // itself. It goes to `preferred` if its class may.
  void place(Thread& thread, Core* preferred = nullptr) noexcept;

  // Parks the thread if it is still waiting, else places it.
  void relocate(const Evicted& evicted, Core* preferred = nullptr) noexcept;

  void drainBacklog() noexcept;
  void wakeDueThreads(Time now) noexcept;

  // Has `idle` take over from each core that has been in one run since the last such call.
  void rescueStalledCores(Core& idle, Time now);

  bool hasCoresFor(ThreadClass threadClass) { return policy_.getCores(threadClass).size() != 0; }

  // ---- Cores ----

  const std::vector<std::unique_ptr<Core>>& cores() const { return cores_; }
  Core& sharedCore() const { return *cores_[kSharedCore]; }

  // Dedicated cores that are serving.
  int heldCores() const { return heldCores_.load(); }
  void addHeldCores(int change);

  // For the monitor: sleeps while no core is held, the shared one sleeps and `stop` is zero.
  void awaitActivity(const std::atomic<std::uint32_t>& stop);
  // Call after ending any of those three conditions.
  void noteActivity();

  // ---- Counting ----

  // Counts a thread that a plain kernel thread brings into being, before it is placed.
  void countOutsideCreation() { outsideCreations_.fetch_add(1); }
  // Never false while a thread lives, provided that no plain kernel thread is creating one.
  bool hasThreads() const;
  Statistics statistics(CoreId id) const;

  Backlog& backlog() { return backlog_; }
  BlockingCalls& blockingCalls() const { return blockingCalls_; }
  Poller& poller() { return poller_; }
  ThreadPool& pool() { return pool_; }
  TimerQueue& timers() { return timers_; }

 private:
  // A slot that has been claimed, if `core` is set, and must be published to.
  struct Claim {
    Core* core = nullptr;
    MaskAndCount before{0};
  };

  static Claim tryClaim(Core& core);
  Claim claim(Core* local, ThreadClass threadClass);
  Core& chooseCore(Core* local, const CoreList& list);
  Claim claimAnywhere(ThreadClass threadClass);
  Core& listed(const CoreList& list, std::size_t index) const;
  void handOff(const Claim& claim, Thread* thread);

  // Read at every placement, and never written.
  CorePolicy& policy_;
  BlockingCalls& blockingCalls_;
  std::vector<std::unique_ptr<Core>> cores_;
  const bool canSeize_;
  Poller poller_;

  Backlog backlog_;
  TimerQueue timers_;
  alignas(kCacheLinePair) ThreadPool pool_;

  alignas(kCacheLinePair) std::atomic<std::int64_t> outsideCreations_{0};
  // These two and the shared core's kAsleep are sequentially consistent: of two threads that each
  // write one and read another, at least one sees the other's write.
  std::atomic<int> heldCores_{0};
  std::atomic<std::uint32_t> monitorAsleep_{0};

  KernelMutex rescueMutex_;
  Time nextRescue_;
  // Each core's DispatchLock::activity() at the last rescue.
  std::vector<std::uint64_t> seenActivity_;
};

}  // namespace weft::detail
