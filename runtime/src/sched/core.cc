#include "sched/core.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "diag/trace_buffer.h"
#include "sched/scheduler.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

[[gnu::tls_model("initial-exec")]] thread_local Core* currentCore = nullptr;

// A tick costs about 40 ns. Ticks spread out while they come closer together than kShortTick, and
// fall back to every turn when one comes later than kLongTick.
constexpr auto kShortTick = 2us;
constexpr auto kLongTick = 8us;
constexpr int kMostTurnsPerTick = 64;

// An idle core looks at this many mailboxes between ticks, which takes about a microsecond. When
// there is I/O to poll, which takes half of that, it gives the two about equal time.
constexpr int kLooksPerTick = 768;
constexpr int kLooksPerTickWithIo = 64;

}  // namespace

Core::Core(Scheduler& scheduler, CoreId id)
    : hardwareCapabilities2_(::getauxval(AT_HWCAP2)),
      lane_(scheduler.laneOf(id == kBackgroundCore ? kBackgroundClass : kDefaultClass)),
      ring_(scheduler.allowsIoUring()),
      sleeper_(scheduler.poller(), ring_),
      scheduler_(scheduler),
      id_(id) {
  chooser_.random = reinterpret_cast<std::uintptr_t>(this);
}

[[gnu::noinline]] Core* Core::current() noexcept {
  asm volatile("");
  return currentCore;
}

void Core::forgetAfterFork() noexcept { currentCore = nullptr; }

void Core::open() {
  meter_.beginHolding(Clock::now());
  slots_.open();
}

void Core::stop() {
  stopped_.store(true);
  interruptSleep();
}

void Core::requestMigration() {
  mustMigrate_.store(true, std::memory_order_release);
  lock_.requestTick();
  interruptSleep();
}

void Core::serve(const arbiter::CoreSource* source, bool sleepsWhenIdle) {
  sleepsWhenIdle_ = sleepsWhenIdle;
  source_ = source;
  ambient_ = AmbientState::ofThisKernelThread();
  threadPointer_ = threadPointer();
  if (kernelThread_ == 0) kernelThread_ = ::gettid();
  base_.bindToKernelThread();
  if (isDedicated() && isTraced()) trace_->beginGrant(::sched_getcpu(), sleepsWhenIdle);
  now_ = Clock::now();
  currentCore = this;
  for (int slot = kChores; slot != kChores || doChores();) {
    slot = slot == kChores ? poll() : runFromBase(slot);
  }
  currentCore = nullptr;
}

void Core::threadMain(Context::Transfer transfer) {
  Context::finishFirstSwitch(transfer);
  resetFloatingPointControl();
  Core* core = current();
  Thread& self = core->running();
  for (;;) {
    *core->ambient_.errorNumber = 0;
    core->lock_.unlock();
    self.entry(self.closure);

    core = self.core;
    // The only thread of a forked child has ended.
    if (core == nullptr) std::exit(EXIT_SUCCESS);
    // Another core may have each of the three lines that come next. Fetch them side by side.
    prefetchForWrite(&self.word);
    core->slots_.prefetchState();
    core->slots_.prefetchAfter(core->slot_);
    const Word vacant = retire(self);
    resetFloatingPointControl();

    core = self.core;
    core->lock();
    core->slots_.vacate(core->slot_, vacant);
    core->meter_.completed.add();
    // Returns when a new thread has been created in this record.
    core = &core->dispatch();
  }
}

// Returns whether there are chores.
bool Core::tick(bool idle) {
  now_ = Clock::now();
  const Nanoseconds busy = meter_.tick(now_, idle);
  if (busy > kLongTick) {
    turnsPerTick_ = 1;
  } else if (busy < kShortTick && !idle) {
    turnsPerTick_ = std::min(2 * turnsPerTick_, kMostTurnsPerTick);
  }
  turnsUntilTick_ = turnsPerTick_;
  slotsTaken_ = slots_.refresh();
  slots_.expire(now_);
  return hasChores();
}

// pick() for when a tick has just been taken.
int Core::poll() {
  if (!meter_.isIdle()) {
    const int slot = slots_.findRunnable(slot_);
    if (slot != SlotTable::kNone) return slot;
    if (tick(true)) return kChores;
  }
  for (;;) {
    const int looks =
        scheduler_.poller().isWatching() || ring_ ? kLooksPerTickWithIo : kLooksPerTick;
    const int passes = sleepsWhenIdle_ ? 1 : looks / (slotsTaken_ + 1);
    const Time start = now_;
    for (int pass = 0; pass < passes; ++pass) {
      const int slot = slots_.findRunnable(slot_);
      if (slot != SlotTable::kNone) {
        // Reckoned, because reading the clock here would delay the thread.
        meter_.endIdle(start + Nanoseconds(pass * idlePassTime_ >> 4));
        return slot;
      }
    }
    const bool chores = tick(true);
    // Anything longer was an interruption.
    if (now_ - start < kLongTick) idlePassTime_ = ((now_ - start).count() << 4) / passes;
    if (chores) return kChores;
  }
}

// Runs threads, starting with `slot`, until the base is needed again. Returns what for.
int Core::runFromBase(int slot) {
  if (!settleHandoff(slot)) return pick();
  Thread& thread = beginTurn(slot);
  if (thread.placedAt != kNever) countDelay(thread);
  if (thread.threadPointer != nullptr) {
    runGuest(thread);
    return pick();
  }
  if (isTraced()) [[unlikely]] {
    runTraced(thread);
  } else {
    base_.switchTo(thread.context, ambient_);
  }
  return slotForBase_;
}

bool Core::isTraced() const { return trace_ != nullptr && trace_->isOpen(); }

// Makes the thread's next dispatch take a tick and find a review due, which brings the core back
// here. So every traced turn begins and ends on the base, and dispatch() need not look for a trace.
void Core::runTraced(Thread& thread) {
  turnsUntilTick_ = 0;
  const Time nextReview = std::exchange(nextReview_, Time::min());
  trace_->beginRun(thread);
  base_.switchTo(thread.context, ambient_);
  trace_->endRun();
  nextReview_ = nextReview;
}

void Core::traceNewName() {
  if (isTraced()) trace_->rename(running());
}

// A guest has a slot for one turn only, so no user thread ever switches to one directly.
void Core::runGuest(Thread& guest) {
  if (isTraced()) trace_->beginRun(guest);
  setThreadPointer(guest.threadPointer, hardwareCapabilities2_);
  base_.jumpTo(guest.context);
  setThreadPointer(threadPointer_, hardwareCapabilities2_);
  if (trace_ != nullptr) trace_->endRun();

  const Evicted evicted = slots_.evict(slot_);
  if (auto* arrival = std::exchange(guestArrival_, nullptr)) {
    guest.core = nullptr;
    arrival->store(1, std::memory_order_release);
    futexWake(arrival);
    meter_.completed.add();
  } else {
    scheduler_.relocate(evicted);
  }
}

void Core::suspendGuest(Word seen, Time deadline) {
  Thread& self = running();
  lock();
  slots_.markWaiting(slot_, seen, deadline);
  self.context.jumpTo(base_);
  self.core->resumeGuest();
}

void Core::resumeGuest() {
  Thread& self = running();
  lock_.unlock();
  if (self.timerArmed) cancelTimer(self);
}

void Core::dismissGuest(std::atomic<std::uint32_t>* arrival) {
  lock();
  guestArrival_ = arrival;
  running().context.jumpTo(base_);
}

void Core::cancelTimer(Thread& self) { lane_.timers.cancel(self); }

// A thread that has been placed takes its first turn from the base, so no other path need look.
void Core::countDelay(Thread& thread) {
  const Nanoseconds delay = Clock::now() - std::exchange(thread.placedAt, kNever);
  meter_.countLatency(scheduler_.latencyWatch().isOver(delay));
}

}  // namespace weft::detail
