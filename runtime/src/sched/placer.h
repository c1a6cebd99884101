#pragma once

#include <array>
#include <atomic>
#include <span>
#include <stop_token>

#include "sched/class_table.h"
#include "sched/core_table.h"
#include "sched/dispatcher.h"
#include "sched/latency_watch.h"
#include "sched/slotless_threads.h"
#include "thread/thread_pool.h"
#include "weft/core_policy.h"

namespace weft::detail {

// Puts threads in slots: new threads, threads that wake up after being parked, and threads that
// have to leave a core. The Runtime owns it, and any thread may call it.
//
// It compares two random cores of the thread's class, and claims a slot on the less loaded one
// with one compare-and-swap. A thread whose class has no core goes to the shared core.
class Placer {
 public:
  Placer(const CoreTable& cores, CorePolicy& policy, ThreadPool& pool);

  // Starts a thread. `local` is Dispatcher::current(). If there is no room, it returns a false id
  // and leaves `closure` untouched.
  ThreadId create(Dispatcher* local, ThreadClass threadClass, const Closure& closure) noexcept;

  // Waits until the threads that are in the class's backlog have had slots, and there is room for
  // one more. False at the deadline or at a stop request.
  bool awaitTurn(ThreadClass threadClass, Deadline deadline, const std::stop_token& stop) noexcept;

  // Starts a thread in `record`, which is from the ThreadPool. If there is no room, the thread
  // waits in the backlog.
  ThreadId createIn(Thread& record, ThreadClass threadClass, const Closure& closure) noexcept;

  // Finds a slot, now or later, for a runnable thread that has none and that the caller has to
  // itself. It goes to `preferred` if its class may.
  void place(Thread& thread, Dispatcher* preferred = nullptr) noexcept;

  // The same for a thread that the caller has just unparked, and whose word was `word`. `local` is
  // Dispatcher::current(). The candidate is the caller's core if that is empty, and otherwise the
  // one that the thread last ran on. The thread goes there without a comparison if that core is
  // empty and awake, or the only one of its class.
  void placeUnparked(Dispatcher* local, Thread& thread, Word word) noexcept;

  // Parks the thread if it is still waiting, and otherwise places it.
  void relocate(const Evicted& evicted, Dispatcher* preferred = nullptr) noexcept;

  // While this is on, adopted threads are placed on the background core, which no thread of a
  // hosted server stalls for long.
  void divertAdoptedThreads(bool on) { diverts_.store(on); }

  // Places as many of the backlog's threads as there is room for.
  void drainBacklog(SlotlessThreads& threads) noexcept;
  // Places parked threads whose deadlines have come.
  void wakeDueThreads(SlotlessThreads& threads, Time now) noexcept;

  // Whether a thread of this class may stay on that core.
  bool belongsOn(const Dispatcher& core, ThreadClass threadClass);

  // Counts a thread that a plain kernel thread brings into being, before it is placed.
  void countOutsideCreation() { outsideCreations_.fetch_add(1); }
  // Never false while a thread lives, provided that no plain kernel thread is creating one.
  bool hasThreads() const { return countThreads() != 0; }
  // It may count threads that have ended during the call.
  std::int64_t countThreads() const;
  Statistics statistics(CoreId id) const;

  SlotlessThreads& slotlessOf(ThreadClass threadClass) {
    return slotless_[threadClass == kBackgroundClass ? 1 : 0];
  }

  // The CoreManager writes to these two on behalf of the policy.
  ClassTable& classes() { return classes_; }
  LatencyWatch& latencyWatch() { return latencyWatch_; }

 private:
  // A slot that has been claimed, if `core` is set. The claimant must then publish to its mailbox.
  struct Claim {
    Dispatcher* core = nullptr;
    MaskAndCount before{0};
  };

  static Claim tryClaim(Dispatcher& core);
  Claim claim(Dispatcher* local, ThreadClass threadClass);
  Dispatcher& chooseCore(Dispatcher* local, const CoreList& list);
  Claim claimIfDiverted(const Thread& thread);
  Claim claimAnywhere(ThreadClass threadClass);
  bool hasRoom(ThreadClass threadClass);
  void announceBacklog(ThreadClass threadClass);
  Dispatcher& listed(const CoreList& list, std::size_t index) const;
  Dispatcher& sharedCore() const { return *listable_[kSharedCore]; }
  void handOff(const Claim& claim, Thread* thread);
  void deliver(const Claim& claim, Thread& thread, const Dispatcher* local);

  // Every placement reads this group, and it is hardly ever written.
  ClassTable classes_;
  LatencyWatch latencyWatch_;
  // The cores that a policy may list: all but the background core.
  const std::span<Dispatcher* const> listable_;
  const CoreTable& cores_;
  ThreadPool& pool_;
  std::atomic<bool> diverts_{false};

  std::array<SlotlessThreads, 2> slotless_;
  alignas(kCacheLinePair) std::atomic<std::int64_t> outsideCreations_{0};
};

}  // namespace weft::detail
