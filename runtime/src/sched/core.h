// The dispatcher of one kernel thread.
//
// A user thread that yields, waits or ends looks for the next thread itself, on its own stack, and
// switches straight to it; with nothing to run it polls there, so it can also find itself and go
// on without a switch. Every few turns the core takes a *tick*: it reads the clock and checks for
// *chores*, which is all that needs a system call or moves a thread. Those are done on the kernel
// thread's own stack, the *base*, while every user thread of the core is suspended.
#pragma once

#include <atomic>
#include <memory>

#include "io/lazy_ring.h"
#include "io/sleeper.h"
#include "sched/core_chooser.h"
#include "sched/core_meter.h"
#include "sched/dispatch_lock.h"
#include "sched/lane.h"
#include "sched/slot_table.h"
#include "thread/context.h"
#include "thread/thread_record.h"
#include "weft/arbiter/core_source.h"

namespace weft::detail {

class Scheduler;
class TraceBuffer;

class Core {
 public:
  // What a dedicated core is for at present.
  enum class Role { kAbsent, kServing, kIdled, kExclusive };

  Core(Scheduler& scheduler, CoreId id);

  // The core that the caller is a user thread (or the base) of, or null. Call it again after each
  // switch. It is opaque to the optimiser, which would keep a thread-local's address across one.
  static Core* current() noexcept;

  // In a forked child, makes the caller a plain kernel thread.
  static void forgetAfterFork() noexcept;

  // Where the context of every pooled record starts.
  [[noreturn]] static void threadMain(Context::Transfer transfer);

  CoreId id() const { return id_; }
  bool isShared() const { return id_ == kSharedCore; }
  bool isDedicated() const { return id_ > kSharedCore; }
  Scheduler& scheduler() const { return scheduler_; }

  // Call before the core's kernel thread starts.
  void setTrace(TraceBuffer& trace) { trace_ = &trace; }

  // ---- For the core's kernel thread ----

  // Starts to accept threads.
  void open();
  // Runs threads until `source` wants the core back; without a source, until stop().
  void serve(const arbiter::CoreSource* source, bool sleepsWhenIdle);
  // Stops accepting threads and sends those that it has elsewhere. It needs no slot or stack.
  void close();

  // ---- For the running user thread, which may be on another core when these return ----

  Thread& running() const { return *running_.load(std::memory_order_relaxed); }

  [[gnu::always_inline]] void yield() {
    lock();
    slots_.markYielded(slot_);
    dispatch().lock_.unlock();
  }

  // Step W2.
  [[gnu::always_inline]] void suspend(Word seen, Time deadline) {
    lock();
    slots_.markWaiting(slot_, seen, deadline);
    Thread& self = running();
    Core& core = dispatch();
    core.slots_.endWait(core.slot_);
    core.lock_.unlock();
    if (self.timerArmed) [[unlikely]] {
      core.cancelTimer(self);
    }
  }

  void traceNewName();

  // See LazyRing.
  bool mayCreateRing() const { return ring_.maySet(); }
  void setRing(std::unique_ptr<EventRing> ring) { ring_.set(std::move(ring)); }
  EventRing* ring() const { return ring_.get(); }

  // True of the cores that leave their CPU to other processes: the unmanaged and the lent.
  bool sleepsWhenIdle() const { return sleepsWhenIdle_; }

  // suspend() for a Guest, for which kRunnable is a yield.
  void suspendGuest(Word seen, Time deadline);
  // A Guest's first call on the core that it has just been switched to.
  void resumeGuest();
  // Takes the running Guest off the core, then sets `*arrival` to 1 and wakes its futex.
  void dismissGuest(std::atomic<std::uint32_t>* arrival);

  // ---- For any thread ----

  void stop();
  void interruptSleep() { sleeper_.interrupt(); }
  // Has the core place all its threads anew.
  void requestMigration();

  Role role() const { return role_.load(std::memory_order_acquire); }
  bool isThePolicys() const { return role() == Role::kServing || role() == Role::kIdled; }
  // See Scheduler::setRole().
  Role exchangeRole(Role role) { return role_.exchange(role); }

  // Of these, other threads may use only what each class allows them.
  SlotTable& slots() { return slots_; }
  DispatchLock& dispatchLock() { return lock_; }
  CoreMeter& meter() { return meter_; }
  CoreChooser& chooser() { return chooser_; }

  // The thread whose turn it is or last was, if any; it may have ended.
  const Thread* lastRun() const { return running_.load(std::memory_order_relaxed); }

  // Places anew, starting on `preferred` if that is set, the threads that are stuck behind the run
  // that `seenActivity` belongs to. Returns how many.
  int surrenderThreads(std::uint64_t seenActivity, Core* preferred);
  // Reports the edges in the ring of a core that is stalled, and moves their descriptors away.
  void surrenderEvents();

 private:
  friend struct DebugLayout;

  // Returned in place of a slot: go to the base.
  static constexpr int kChores = SlotTable::kNone;

  [[gnu::always_inline]] void lock() {
    if (lock_.lock()) [[unlikely]] {
      turnsUntilTick_ = 0;
    }
  }

  // The next slot to run, or kChores. Waits until there is one or the other.
  [[gnu::always_inline]] int pick() {
    if (--turnsUntilTick_ <= 0 && tick(false)) [[unlikely]] {
      return kChores;
    }
    const int slot = slots_.findRunnable(slot_);
    if (slot != SlotTable::kNone) return slot;
    return tick(true) ? kChores : poll();
  }

  [[gnu::always_inline]] Thread& beginTurn(int slot) {
    meter_.countTurn(slot <= slot_);
    slot_ = slot;
    Thread& thread = slots_.thread(slot);
    thread.core = this;
    running_.store(&thread, std::memory_order_relaxed);
    return thread;
  }

  // Suspends the running thread until its next turn. Returns its core then, which is locked.
  [[gnu::always_inline]] Core& dispatch() {
    Thread& self = running();
    const int slot = pick();
    Context* next = &base_;
    if (slot == kChores || (slots_.word(slot) & kHandoff) != 0) [[unlikely]] {
      slotForBase_ = slot;
    } else {
      Thread& thread = beginTurn(slot);
      if (&thread == &self) return *this;
      next = &thread.context;
    }
    self.context.switchTo(*next, ambient_);
    return *self.core;
  }

  bool tick(bool idle);
  int poll();
  int runFromBase(int slot);
  bool isTraced() const;
  void runTraced(Thread& thread);
  void runGuest(Thread& guest);
  void cancelTimer(Thread& self);
  void countDelay(Thread& thread);

  // In core_chores.cc.
  bool hasChores() const;
  bool mustLeave() const;
  bool isCrowded() const;
  bool isPollDue() const;
  void pollIo();
  bool doChores();
  void review();
  void serveBacklog();
  bool belongsHere(ThreadClass threadClass) const;
  void sleep();
  void stayIdle();
  void moveOut(SlotMask slots);
  bool settleHandoff(int slot);

  SlotTable slots_;

  // Touched at every turn.
  alignas(kCacheLinePair) DispatchLock lock_;
  // The slot whose turn it is or last was.
  int slot_ = 0;
  int turnsUntilTick_ = 0;
  std::atomic<Thread*> running_{nullptr};
  AmbientState ambient_;
  CoreMeter meter_;
  CoreChooser chooser_;

  // As of the last tick.
  Time now_;
  int slotsTaken_ = 0;
  int turnsPerTick_ = 1;
  // The duration of an idle pass, in sixteenths of a nanosecond.
  std::int64_t idlePassTime_ = 0;
  Time nextReview_;
  Time lastPoll_;

  Context base_;
  // What the user thread that switched to the base had picked.
  int slotForBase_ = kChores;
  std::atomic<std::uint32_t>* guestArrival_ = nullptr;
  const arbiter::CoreSource* source_ = nullptr;
  // Null unless the runtime was started with a trace.
  TraceBuffer* trace_ = nullptr;
  // For debuggers.
  pid_t kernelThread_ = 0;
  void* threadPointer_ = nullptr;
  const unsigned long hardwareCapabilities2_;
  std::atomic<bool> stopped_{false};
  std::atomic<bool> mustMigrate_{false};
  std::atomic<Role> role_{Role::kAbsent};
  bool sleepsWhenIdle_ = false;
  Lane& lane_;
  LazyRing ring_;
  alignas(kCacheLinePair) Sleeper sleeper_;

  // Read by other cores at each placement, so kept apart from all that changes.
  alignas(kCacheLinePair) Scheduler& scheduler_;
  const CoreId id_;
};

}  // namespace weft::detail
