#pragma once

#include <sys/types.h>

#include <atomic>

#include "sched/adoption_state.h"
#include "sched/core_chooser.h"
#include "sched/core_meter.h"
#include "sched/dispatch_lock.h"
#include "sched/slot_table.h"
#include "sched/timer_queue.h"
#include "thread/context.h"
#include "thread/thread_record.h"
#include "weft/statistics.h"

namespace weft::detail {

class Placer;

// What a granted core is used for at present. The shared and the background core stay kAbsent.
enum class CoreRole {
  // The process does not hold the core.
  kAbsent,
  // It runs the threads that the policy sends to it, and it polls for I/O and timers.
  kServing,
  // The policy has put it to sleep, for the sake of its hyperthread sibling.
  kIdled,
  // It runs one exclusive thread.
  kExclusive,
};

// The rest of a core, as its Dispatcher and the other cores see it. Core implements it.
class DispatcherOwner {
 public:
  // Whether the core has to return to its own stack. Its kernel thread asks at every tick.
  virtual bool isMaintenanceDue() = 0;
  // Its kernel thread calls this when the running thread has changed its name.
  virtual void noteNewName(const Thread& thread) = 0;
  // Its running adopted thread calls this now and then, with a descriptor that it reads.
  virtual void noteReading(int fd) = 0;

  // Ends the present sleep of the core's kernel thread, or else the next. Any thread may call it.
  virtual void interruptSleep() = 0;
  // Reports the I/O events that only this core would see. Any thread may call it for a core that
  // is stalled.
  virtual void surrenderEvents() = 0;

 protected:
  ~DispatcherOwner() = default;
};

// Finds the next runnable thread among one core's slots, and switches to it. This is the fast path.
// Each Core owns one. The sections below say which threads may call what.
//
// A user thread that yields, waits or ends looks for the next thread itself, on its own stack, and
// switches straight to it. With nothing to run it polls there, so it may also find itself and go
// on without a switch. The time from one switch to the next is a *turn*.
//
// Every few turns the dispatcher takes a *tick*: it reads the clock and asks its owner whether
// *maintenance* is due, which is all that needs a system call or moves a thread. If so, it switches
// to the *core's own stack*, the one that the kernel thread started on. Every user thread of the
// core is suspended while the core is there.
class Dispatcher {
 public:
  // Stands in place of a slot, and says that maintenance is due.
  static constexpr int kMaintenance = SlotTable::kNone;

  // `timers` holds the deadlines of the parked threads that this core serves.
  Dispatcher(CoreId id, DispatcherOwner& owner, Placer& placer, TimerQueue& timers);

  // The dispatcher of the core that the caller runs on. Null for a plain kernel thread, and for an
  // adopted thread. Call it again after each switch. It is opaque to the optimiser, which would
  // keep a thread-local's address across one.
#if defined(__x86_64__)
  [[gnu::always_inline]] static Dispatcher* current() noexcept {
    Dispatcher* core;
    asm volatile("movq weft_current_dispatcher@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0"
                 : "=r"(core)
                 :
                 : "memory");
    return core;
  }
#else
  static Dispatcher* current() noexcept;
#endif

  // Makes current() null for the calling kernel thread.
  static void detach() noexcept;

  // The context of every record from the ThreadPool starts here.
  [[noreturn]] static void threadMain(Context::Transfer transfer);

  // ---- For the core's kernel thread, on the core's own stack ----

  // Makes this the calling kernel thread's current().
  void attach();

  // Returns the next slot to run, or kMaintenance, and polls until there is one or the other.
  [[gnu::always_inline]] int pick() {
    if (--turnsUntilTick_ <= 0 && tick(false)) [[unlikely]] {
      return kMaintenance;
    }
    const int slot = slots_.findRunnable(slot_);
    if (slot != SlotTable::kNone) return slot;
    return tick(true) ? kMaintenance : poll();
  }
  // The same, for when a tick has just been taken.
  int poll();

  // Gives the turn to the thread in `slot`, which must not be a pending handoff.
  [[gnu::always_inline]] Thread& beginTurn(int slot) {
    meter_.countTurn(slot <= slot_);
    slot_ = slot;
    Thread& thread = slots_.thread(slot);
    thread.dispatcher = this;
    running_.store(&thread, std::memory_order_relaxed);
    return thread;
  }

  // Switches to the thread that beginTurn() returned. Threads then run one after the other until
  // one of them picks kMaintenance, or a slot with a handoff. Returns that pick.
  int runUserThreads() {
    ownContext_.switchTo(running().context, ambient_);
    return pickForOwnStack_;
  }

  // Runs the adopted thread that beginTurn() returned for one turn, and frees its slot. Because an
  // adopted thread never stays in a slot, no user thread switches to one directly.
  void runAdoptedThread();

  // Has the running thread take a tick at the end of its turn.
  void tickAtNextTurn() { turnsUntilTick_ = 0; }

  // Sets how many mailboxes poll() looks at between ticks. With 0 it makes a single pass.
  void setLooksPerTick(int looks) { looksPerTick_ = looks; }

  // The time and the number of taken slots, as of the last tick.
  Time now() const { return now_; }
  int slotsTaken() const { return slotsTaken_; }
  void readClock() { now_ = Clock::now(); }

  // The slot whose turn it is or last was.
  int lastSlot() const { return slot_; }

  bool isMigrationRequested() const { return mustMigrate_.load(std::memory_order_relaxed); }
  bool takeMigrationRequest() { return isMigrationRequested() && mustMigrate_.exchange(false); }
  // Puts back a request that could not be carried out in full.
  void repeatMigrationRequest() { mustMigrate_.store(true, std::memory_order_relaxed); }

  // ---- For the running user thread, which may be on another core when these return ----

  Thread& running() const { return *running_.load(std::memory_order_relaxed); }

  [[gnu::always_inline]] void yield() {
    lock();
    slots_.markYielded(slot_);
    dispatch().lock_.unlock();
  }

  // Step W2 of the protocol in thread_record.h.
  [[gnu::always_inline]] void suspend(Word seen, Time deadline) {
    lock();
    slots_.markWaiting(slot_, seen, deadline);
    Thread& self = running();
    Dispatcher& resumedOn = dispatch();
    resumedOn.slots_.endWait(resumedOn.slot_);
    resumedOn.lock_.unlock();
    if (self.timerArmed) [[unlikely]] {
      resumedOn.cancelTimer(self);
    }
  }

  // ---- For the running adopted thread ----

  // As suspend(). With kRunnable for `seen`, it is a yield.
  void suspendAdopted(Word seen, Time deadline);
  // The thread's first call on the core that it has just been switched to.
  void resumeAdopted();
  // Takes the thread off the core, then sets the futex `returned` to 1 and wakes it.
  void dismissAdopted(std::atomic<std::uint32_t>& returned);

  AdoptionState& adoptionState() { return adoptionState_; }
  // The id of the core's kernel thread.
  pid_t kernelThread() const { return kernelThread_; }

  // True if nothing else runs on the core's CPU, so that spinning there delays nobody.
  bool hasCpuToItself() const { return hasCpuToItself_; }
  void setHasCpuToItself(bool value) { hasCpuToItself_ = value; }

  // ---- For any thread ----

  CoreId id() const { return id_; }
  bool isShared() const { return id_ == kSharedCore; }
  // True of all but the shared and the background core.
  bool isGrantable() const { return id_ > kSharedCore; }
  DispatcherOwner& owner() const { return owner_; }
  Placer& placer() const { return placer_; }

  // Has the core place all its threads anew.
  void requestMigration();

  CoreRole role() const { return role_.load(std::memory_order_acquire); }
  bool belongsToPolicy() const {
    return role() == CoreRole::kServing || role() == CoreRole::kIdled;
  }
  // Only CoreTable::setRole() calls this.
  CoreRole exchangeRole(CoreRole role) { return role_.exchange(role); }

  // Each of these classes says what other threads may do with it.
  SlotTable& slots() { return slots_; }
  DispatchLock& dispatchLock() { return lock_; }
  CoreMeter& meter() { return meter_; }
  CoreChooser& chooser() { return chooser_; }

  // The thread whose turn it is or last was, if any. It may have ended.
  const Thread* lastRun() const { return running_.load(std::memory_order_relaxed); }

 private:
  friend struct DebugLayout;

  [[gnu::always_inline]] void lock() {
    if (lock_.lock()) [[unlikely]] {
      turnsUntilTick_ = 0;
    }
  }

  // Suspends the running thread until its next turn. Returns the dispatcher that gave it that
  // turn, whose lock the caller then holds.
  [[gnu::always_inline]] Dispatcher& dispatch() {
    Thread& self = running();
    const int slot = pick();
    Context* next = &ownContext_;
    if (slot == kMaintenance || (slots_.word(slot) & kHandoff) != 0) [[unlikely]] {
      pickForOwnStack_ = slot;
    } else {
      Thread& thread = beginTurn(slot);
      if (&thread == &self) return *this;
      next = &thread.context;
    }
    self.context.switchTo(*next, ambient_);
    return *self.dispatcher;
  }

  // Returns whether maintenance is due. `idle` says that the scan has just found nothing.
  bool tick(bool idle);
  void cancelTimer(Thread& self);

  SlotTable slots_;

  // Every turn touches this group.
  alignas(kCacheLinePair) DispatchLock lock_;
  int slot_ = 0;
  int turnsUntilTick_ = 0;
  std::atomic<Thread*> running_{nullptr};
  AmbientState ambient_;
  CoreMeter meter_;
  CoreChooser chooser_;

  Time now_;
  int slotsTaken_ = 0;
  int turnsPerTick_ = 1;
  int looksPerTick_ = 0;
  // How long a pass over the slots takes when it finds nothing, in sixteenths of a nanosecond.
  std::int64_t idlePassTime_ = 0;

  Context ownContext_;
  // What the user thread that switched to the core's own stack had picked.
  int pickForOwnStack_ = kMaintenance;
  // The futex of an adopted thread that is being dismissed. Otherwise null.
  std::atomic<std::uint32_t>* dismissed_ = nullptr;
  pid_t kernelThread_ = 0;
  // The kernel thread's own, to put back after an adopted thread's turn.
  void* threadPointer_ = nullptr;
  const unsigned long hardwareCapabilities2_;
  std::atomic<bool> mustMigrate_{false};
  std::atomic<CoreRole> role_{CoreRole::kAbsent};
  bool hasCpuToItself_ = false;
  TimerQueue& timers_;
  AdoptionState adoptionState_;

  // Other cores read these at each placement, so they are kept apart from all that changes.
  alignas(kCacheLinePair) Placer& placer_;
  DispatcherOwner& owner_;
  const CoreId id_;
};

}  // namespace weft::detail
