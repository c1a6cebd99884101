#include "sched/dispatcher.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "sched/placer.h"
#include "sched/retire.h"
#include "sched/sanitized_threads.h"

namespace weft::detail {

// Dispatcher::current() refers to it in assembly code, by this name.
[[gnu::tls_model("initial-exec"),
  gnu::used]] constinit thread_local Dispatcher* currentDispatcher asm("weft_current_dispatcher") =
    nullptr;

namespace {

using namespace std::chrono_literals;

// A tick costs about 40 ns. Ticks spread out while they come closer together than kShortTick, and
// fall back to every turn when one comes later than kLongTick.
constexpr auto kShortTick = 2us;
constexpr auto kLongTick = 8us;
constexpr int kMostTurnsPerTick = 64;

// A core that looks at this many mailboxes between ticks is not polling for I/O, so its next thread
// is likely to come from another core.
constexpr int kManyLooks = 256;

}  // namespace

Dispatcher::Dispatcher(CoreId id, DispatcherOwner& owner, Placer& placer, TimerQueue& timers)
    : hardwareCapabilities2_(::getauxval(AT_HWCAP2)),
      timers_(timers),
      placer_(placer),
      owner_(owner),
      id_(id) {
  chooser_.random = reinterpret_cast<std::uintptr_t>(this);
}

#if !defined(__x86_64__)
[[gnu::noinline]] Dispatcher* Dispatcher::current() noexcept {
  asm volatile("");
  return currentDispatcher;
}
#endif

void Dispatcher::detach() noexcept { currentDispatcher = nullptr; }

void Dispatcher::attach() {
  ambient_ = AmbientState::ofThisKernelThread();
  threadPointer_ = threadPointer();
  if (kernelThread_ == 0) kernelThread_ = ::gettid();
  ownContext_.bindToKernelThread();
  showCoreToSanitizer();
  readClock();
  currentDispatcher = this;
}

void Dispatcher::requestMigration() {
  mustMigrate_.store(true, std::memory_order_release);
  lock_.requestTick();
  owner_.interruptSleep();
}

void Dispatcher::threadMain(Context::Transfer transfer) {
  Context::finishFirstSwitch(transfer);
  resetFloatingPointControl();
  Dispatcher* core = current();
  Thread& self = core->running();
  for (;;) {
    *core->ambient_.errorNumber = 0;
    core->lock_.unlock();
    self.entry(self.closure);

    core = self.dispatcher;
    // The only thread of a forked child has ended.
    if (core == nullptr) std::exit(EXIT_SUCCESS);
    // Another core may have each of the three lines that come next. Fetch them side by side.
    prefetchForWrite(&self.word);
    core->slots_.prefetchState();
    core->slots_.prefetchAfter(core->slot_);
    const Word vacant = retire(self);
    resetFloatingPointControl();

    core = self.dispatcher;
    core->lock();
    core->slots_.vacate(core->slot_, vacant);
    core->meter_.completed.add();
    // This returns when a new thread has been created in this record.
    core = &core->dispatch();
  }
}

bool Dispatcher::tick(bool idle) {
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
  return owner_.isMaintenanceDue();
}

int Dispatcher::poll() {
  if (!meter_.isIdle()) {
    const int slot = slots_.findRunnable(slot_);
    if (slot != SlotTable::kNone) return slot;
    if (tick(true)) return kMaintenance;
  }
  for (;;) {
    const int passes = std::max(looksPerTick_ / (slotsTaken_ + 1), 1);
    const Time start = now_;
    if (looksPerTick_ >= kManyLooks) slots_.offerState();
    for (int pass = 0; pass < passes; ++pass) {
      const int slot = slots_.findRunnable(slot_);
      if (slot != SlotTable::kNone) {
        // The time is estimated, because reading the clock here would delay the thread.
        meter_.endIdle(start + Nanoseconds(pass * idlePassTime_ >> 4));
        return slot;
      }
    }
    const bool isMaintenanceDue = tick(true);
    // Passes that took longer were interrupted by the kernel.
    if (now_ - start < kLongTick) idlePassTime_ = ((now_ - start).count() << 4) / passes;
    if (isMaintenanceDue) return kMaintenance;
  }
}

void Dispatcher::runAdoptedThread() {
  Thread& thread = running();
  setThreadPointer(thread.threadPointer, hardwareCapabilities2_);
  ownContext_.jumpTo(thread.context);
  setThreadPointer(threadPointer_, hardwareCapabilities2_);

  const Evicted evicted = slots_.evict(slot_);
  if (auto* returned = std::exchange(dismissed_, nullptr)) {
    thread.dispatcher = nullptr;
    returned->store(1, std::memory_order_release);
    futexWake(returned);
    meter_.completed.add();
  } else {
    placer_.relocate(evicted);
  }
}

void Dispatcher::suspendAdopted(Word seen, Time deadline) {
  Thread& self = running();
  lock();
  slots_.markWaiting(slot_, seen, deadline);
  self.context.jumpTo(ownContext_);
  self.dispatcher->resumeAdopted();
}

void Dispatcher::resumeAdopted() {
  Thread& self = running();
  lock_.unlock();
  // Not this core's own timers: it may be the background core, which has others.
  if (self.timerArmed) placer_.slotlessOf(kDefaultClass).timers.cancel(self);
}

void Dispatcher::dismissAdopted(std::atomic<std::uint32_t>& returned) {
  lock();
  dismissed_ = &returned;
  running().context.jumpTo(ownContext_);
}

void Dispatcher::cancelTimer(Thread& self) { timers_.cancel(self); }

}  // namespace weft::detail
