// A recall must reach a thread that is just becoming movable.
//
// The adopted thread
//   A1. stores the id of its core's kernel thread in `movableOn`;
//   A2. loads `recalled`, and returns by itself if that is set.
// Whoever recalls it
//   R1. sets `recalled`;
//   R2. loads `movableOn`, and sends kRecallSignal to that kernel thread.
//
// All four are sequentially consistent, so A2 sees R1 or R2 sees A1. The signal may come late, when
// the core runs something else. Its handler then finds no thread that is movable and recalled.

#include <unistd.h>

#include <bit>
#include <cstring>

#include "hosting/hosting.h"
#include "io/run_io.h"
#include "raw_signals.h"
#include "sched/retire.h"
#include "sched/run_ref.h"
#include "sched/waiting.h"
#include "support/error.h"
#include "turn_clock.h"

namespace weft::hosting {
namespace {

using namespace detail;

// The second stack has to hold a placement, and the handlers of the C library's own signals, which
// cannot be blocked.
constexpr std::size_t kSecondStackSize = std::size_t{64} * 1024;

constexpr SignalBits kCoreSignalBits = [] {
  SignalBits bits = 0;
  for (const int number : kCoreSignals) bits |= bitOf(number);
  return bits;
}();

}  // namespace

// What an adopted thread shares with its own kernel thread. The AdoptedThread owns it.
struct AdoptedThread::State {
  // The kernel thread runs these two on the second stack.
  [[noreturn]] static void waitForReturns(Context::Transfer transfer);
  void takeSignalsUntilReturn();

  void recall();
  void interruptCore(bool restartsCalls) const;

  // Returns the time of the next turn's beginning.
  Time suspend(Word seen, Time deadline);
  Time beginTurn();

  [[gnu::tls_model("initial-exec")]] static inline thread_local State* current = nullptr;

  const std::unique_ptr<std::byte[]> secondStack =
      std::make_unique_for_overwrite<std::byte[]>(kSecondStackSize);
  Thread& thread = takeRecord();
  Context secondContext;
  const pid_t process = ::getpid();
  const pid_t ownId = static_cast<pid_t>(rawSyscall(SYS_gettid, 0, 0, 0));
  // The kernel thread's, from before the move to a core.
  SignalBits ownMask = 0;
  stack_t ownSignalStack{};

  // The watched descriptor, and the RunIo::serial of its run. That is 0 if there is no watch.
  int watched = -1;
  std::uint32_t watchedIn = 0;

  TurnClock clock;
  std::optional<Nanoseconds> delay;

  // The kernel thread of the core while the thread is movable, and otherwise 0.
  std::atomic<pid_t> movableOn{0};
  // These two are set before kReady is, and the adopted thread clears them on its return.
  std::atomic<bool> recalled{false};
  std::atomic<bool> hasSignal{false};
  // The adopted thread sets it before it sends kRecallSignal to its own kernel thread, which clears
  // it.
  std::atomic<bool> isReturning{false};
  // A futex that the core sets (release) once the thread's registers are saved for its return.
  std::atomic<std::uint32_t> returned{0};
};

// Once the adopted thread is placed, it and this loop share their thread-local storage, which from
// then on only the adopted thread may touch.
void AdoptedThread::State::waitForReturns(Context::Transfer transfer) {
  Context::finishFirstSwitch(transfer);
  State& self = *current;
  for (;;) {
    {
      const RunRef run;
      run.placer()->countOutsideCreation();
      run.placer()->place(self.thread);
    }
    self.takeSignalsUntilReturn();
    while (self.returned.exchange(0, std::memory_order_acquire) == 0) futexWait(&self.returned, 0);
    self.secondContext.jumpTo(self.thread.context);
  }
}

// A handler must not run here, where it would share thread-local storage with the adopted thread.
// So each signal is taken and then queued again, to be delivered when it is unblocked.
void AdoptedThread::State::takeSignalsUntilReturn() {
  SignalBits wanted = (~ownMask & ~kLibrarysSignals) | bitOf(kRecallSignal);
  for (;;) {
    siginfo_t info;
    const auto number =
        static_cast<int>(rawSyscall(SYS_rt_sigtimedwait, reinterpret_cast<long>(&wanted),
                                    reinterpret_cast<long>(&info), 0, sizeof wanted));
    if (number == kRecallSignal && isReturning.exchange(false)) return;
    if (number <= 0 || number == kRecallSignal) continue;

    const KernelAction action = actionOf(number);
    if (isIgnored(number, action.handler)) continue;
    rawSyscall(SYS_rt_tgsigqueueinfo, process, ownId, number, reinterpret_cast<long>(&info));
    if (action.handler == SIG_DFL) {
      letThrough(number);
      continue;
    }
    // Further signals wait in the kernel, for this thread or any other that takes them.
    wanted &= ~bitOf(number);
    hasSignal.store(true);
    recall();
    interruptCore((action.flags & SA_RESTART) != 0);
  }
}

void AdoptedThread::State::recall() {
  recalled.store(true);
  wake(thread, [](Word word) { return std::optional(word | kReady); });
}

// A system call in which the thread is blocked must fail or go on as it would for the signal that
// caused the recall. So kRecallSignal takes on that signal's SA_RESTART.
void AdoptedThread::State::interruptCore(bool restartsCalls) const {
  const pid_t core = movableOn.load();
  if (core == 0) return;
  KernelAction action = actionOf(kRecallSignal);
  if (((action.flags & SA_RESTART) != 0) != restartsCalls) {
    action.flags ^= SA_RESTART;
    setAction(kRecallSignal, action);
  }
  rawSyscall(SYS_tgkill, process, core, kRecallSignal);
}

Time AdoptedThread::State::suspend(Word seen, Time deadline) {
  const Time now = Clock::now();
  clock.end(now);
  thread.dispatcher->suspendAdopted(seen, deadline);
  const Time resumed = beginTurn();
  const Time due = seen == kRunnable ? now : std::min(deadline, thread.readyAt.load());
  delay = due <= resumed ? std::optional(resumed - std::max(due, now)) : std::nullopt;
  return resumed;
}

Time AdoptedThread::State::beginTurn() {
  AdoptionState& core = thread.dispatcher->adoptionState();
  // With the thread's own alternate stack, a handler's frame is never on memory of the core's. The
  // thread can therefore leave the core in the middle of a handler.
  if (core.signalStack.ss_sp != ownSignalStack.ss_sp ||
      core.signalStack.ss_size != ownSignalStack.ss_size) [[unlikely]] {
    setSignalStack(core.signalStack = ownSignalStack);
  }
  if (!std::exchange(core.takesSignals, true)) changeSignalMask(SIG_UNBLOCK, kCoreSignalBits);
  const Time now = Clock::now();
  clock.begin(*thread.dispatcher, now);
  return now;
}

bool passOnFromIdleCore(int number, ucontext_t& interrupted) {
  Dispatcher* const core = Dispatcher::current();
  if (core == nullptr) return false;
  core->adoptionState().takesSignals = false;
  ::sigaddset(&interrupted.uc_sigmask, number);
  rawSyscall(SYS_kill, ::getpid(), number, 0);
  return true;
}

AdoptedThread::AdoptedThread() : state_(new State) {
  Thread& thread = state_->thread;
  thread.threadPointer = threadPointer();
  thread.word.store(liveWord(thread.word.load(), kDefaultClass));
  state_->secondContext.prepare({state_->secondStack.get(), kSecondStackSize},
                                State::waitForReturns);
  State::current = state_.get();
}

AdoptedThread::~AdoptedThread() {
  WEFT_CHECK(!isOnCore(), "an adopted thread ended while it was on a core");
  unwatch();
  state_->secondContext.discard();
  retire(state_->thread);
  returnRecord(state_->thread);
}

void AdoptedThread::blockSignals() {
  state_->ownMask = changeSignalMask(SIG_SETMASK, ~kLibrarysSignals);
}

void AdoptedThread::moveToCore() {
  state_->ownSignalStack = signalStack();
  state_->thread.context.jumpTo(state_->secondContext);
  state_->thread.dispatcher->resumeAdopted();
  onCore_.store(true, std::memory_order_relaxed);
  state_->beginTurn();
}

bool AdoptedThread::returnToKernelThread() {
  onCore_.store(false, std::memory_order_relaxed);
  state_->isReturning.store(true);
  rawSyscall(SYS_tgkill, state_->process, state_->ownId, kRecallSignal);
  state_->clock.end(Clock::now());
  state_->thread.dispatcher->dismissAdopted(state_->returned);
  state_->recalled.store(false);
  return state_->hasSignal.exchange(false);
}

void AdoptedThread::restoreSignals() { changeSignalMask(SIG_SETMASK, state_->ownMask); }

bool AdoptedThread::hasPendingSignal() const {
  for (auto pending = pendingSignals() & ~state_->ownMask; pending != 0; pending &= pending - 1) {
    const sighandler_t handler = actionOf(std::countr_zero(pending) + 1).handler;
    if (handler != SIG_DFL && handler != SIG_IGN) return true;
  }
  return false;
}

// The return from a handler restores the mask and the alternate stack that are saved in its frame.
// That will happen on the thread's own kernel thread, so the core has to do its part now.
void AdoptedThread::returnFromHandler(ucontext_t& interrupted) {
  SignalBits coresMask = 0;
  std::memcpy(&coresMask, &interrupted.uc_sigmask, sizeof coresMask);
  changeSignalMask(SIG_SETMASK, coresMask);
  returnToKernelThread();
  // The caller cannot tell when its mask is back, so ignored signals must not wait for that.
  for (auto pending = pendingSignals() & ~state_->ownMask; pending != 0; pending &= pending - 1) {
    const int number = std::countr_zero(pending) + 1;
    if (isIgnored(number, actionOf(number).handler)) letThrough(number);
  }
  std::memcpy(&interrupted.uc_sigmask, &state_->ownMask, sizeof state_->ownMask);
  interrupted.uc_stack = state_->ownSignalStack;
}

bool AdoptedThread::pin() {
  const bool wasMovable = state_->movableOn.load(std::memory_order_relaxed) != 0;
  state_->movableOn.store(0, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return wasMovable;
}

bool AdoptedThread::tryUnpin() {
  state_->movableOn.store(state_->thread.dispatcher->kernelThread());
  if (!isRecalled()) return true;
  pin();
  return false;
}

bool AdoptedThread::isRecalled() const { return state_->recalled.load(); }

bool AdoptedThread::hasSignal() const { return state_->hasSignal.load(); }

void AdoptedThread::recall() { state_->recall(); }

void AdoptedThread::recallAtOnce() {
  state_->recall();
  state_->interruptCore(/*restartsCalls=*/true);
}

bool AdoptedThread::watch(int fd) {
  // A run does not end while a thread is on one of its cores.
  if (isOnCore() && fd == state_->watched && state_->watchedIn == RunPart<RunIo>::get().serial) {
    return true;
  }
  const RunRef run;
  if (run.placer() == nullptr) return false;
  RunIo& io = RunPart<RunIo>::get();
  if (fd == state_->watched && state_->watchedIn == io.serial) return true;
  unwatch();
  if (!io.sharedSet.watch(fd, state_->thread)) return false;
  state_->watched = fd;
  state_->watchedIn = io.serial;
  return true;
}

void AdoptedThread::unwatch(bool isReused) {
  const RunRef run;
  const std::uint32_t serial = std::exchange(state_->watchedIn, 0);
  if (run.placer() == nullptr || RunPart<RunIo>::get().serial != serial) return;
  RunPart<RunIo>::get().sharedSet.unwatch(isReused ? -1 : state_->watched);
}

void AdoptedThread::forgetReadiness() {
  Thread& thread = state_->thread;
  if ((thread.word.load(std::memory_order_relaxed) & kReady) == 0) return;
  thread.readyAt.store(kNever, std::memory_order_relaxed);
  thread.word.fetch_and(~kReady);
}

CoreId AdoptedThread::core() const { return state_->thread.dispatcher->id(); }

bool AdoptedThread::hasCpuToItself() const { return state_->thread.dispatcher->hasCpuToItself(); }

void AdoptedThread::noteReading(int fd) { state_->thread.dispatcher->owner().noteReading(fd); }

bool AdoptedThread::awaitReadiness(Deadline deadline) {
  for (bool isLate = deadline.hasPassed();;) {
    const Word word = state_->thread.word.load(std::memory_order_acquire);
    if ((word & kReady) != 0) return true;
    if (isLate) return false;
    isLate = state_->suspend(word, deadline.time()) >= deadline.time();
  }
}

void AdoptedThread::sleep(Deadline deadline) {
  while (!deadline.hasPassed()) {
    state_->suspend(state_->thread.word.load(std::memory_order_relaxed), deadline.time());
  }
  state_->delay.reset();
}

void AdoptedThread::yield() { state_->suspend(kRunnable, kNever); }

std::optional<Nanoseconds> AdoptedThread::takeDelay() { return std::exchange(state_->delay, {}); }

Nanoseconds AdoptedThread::timeOnCores() const { return state_->clock.read(); }

Nanoseconds AdoptedThread::cpuTimeOfTurn() const { return state_->clock.readTurn(); }

}  // namespace weft::hosting
