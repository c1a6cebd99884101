#include "sched/guest.h"

#include <unistd.h>

#include "sched/scheduler_ref.h"
#include "sched/waiting.h"
#include "support/error.h"

namespace weft::detail {
namespace {

// For a placement, and for the C library's own signals, which cannot be blocked.
constexpr std::size_t kSideStackSize = std::size_t{64} * 1024;

[[gnu::tls_model("initial-exec")]] thread_local Guest* guestOfThisThread = nullptr;

// Not through the C library, whose functions the guest's host may have interposed.
void setSignalMask(const sigset_t& mask, sigset_t* previous) {
  rawSyscall(SYS_rt_sigprocmask, SIG_SETMASK, reinterpret_cast<long>(&mask),
             reinterpret_cast<long>(previous), _NSIG / 8);
}

// Ends a home's wait for signals. Linux never raises it.
constexpr int kRecall = SIGSTKFLT;

// A set of signals as the kernel has it.
using SignalBits = std::uint64_t;
constexpr SignalBits bitOf(int number) { return SignalBits{1} << (number - 1); }

void changeSignalMask(int how, SignalBits signals) {
  rawSyscall(SYS_rt_sigprocmask, how, reinterpret_cast<long>(&signals), 0, sizeof signals);
}

bool hasHandler(int number) {
  // The kernel's record begins with the handler.
  std::array<sighandler_t, 4> action{};
  rawSyscall(SYS_rt_sigaction, number, 0, reinterpret_cast<long>(action.data()),
             sizeof(SignalBits));
  return action[0] != SIG_DFL && action[0] != SIG_IGN;
}

}  // namespace

Guest::Guest(Signals signals)
    : thread_(takeRecord()),
      sideStack_(std::make_unique_for_overwrite<std::byte[]>(kSideStackSize)),
      signals_(signals) {
  thread_.threadPointer = threadPointer();
  thread_.word.store(liveWord(thread_.word.load(), kDefaultClass));
  side_.prepare({sideStack_.get(), kSideStackSize}, keepHouse);
  guestOfThisThread = this;
}

Guest::~Guest() {
  WEFT_CHECK(!away_, "a guest thread ended away from home");
  side_.discard();
  retire(thread_);
  returnRecord(thread_);
}

// Once the guest is placed, it and this loop share their thread-local storage, which from then on
// only the guest may touch.
void Guest::keepHouse(Context::Transfer transfer) {
  Context::finishFirstSwitch(transfer);
  Guest& self = *guestOfThisThread;
  for (;;) {
    {
      const SchedulerRef scheduler;
      scheduler.get()->countOutsideCreation();
      scheduler.get()->place(self.thread_);
    }
    if (self.signals_ == Signals::kEndWaits) self.takeSignalsUntilRecalled();
    while (self.arrival_.exchange(0, std::memory_order_acquire) == 0) futexWait(&self.arrival_, 0);
    self.side_.jumpTo(self.thread_.context);
  }
}

// A handler must not run here, where it would share thread-local storage with the running guest.
void Guest::takeSignalsUntilRecalled() {
  SignalBits wanted = bitOf(kRecall);
  for (int number = 1; number < _NSIG; ++number) {
    const bool isTheLibrarys = number >= __SIGRTMIN && number < SIGRTMIN;
    if (!isTheLibrarys && ::sigismember(&signalsAtHome_, number) == 0) wanted |= bitOf(number);
  }
  for (;;) {
    siginfo_t info;
    const auto number =
        static_cast<int>(rawSyscall(SYS_rt_sigtimedwait, reinterpret_cast<long>(&wanted),
                                    reinterpret_cast<long>(&info), 0, sizeof wanted));
    if (number == kRecall && recalled_.exchange(false)) return;
    if (number <= 0 || number == kRecall) continue;

    rawSyscall(SYS_rt_tgsigqueueinfo, ::getpid(), homeId_, number, reinterpret_cast<long>(&info));
    if (hasHandler(number)) {
      wanted &= ~bitOf(number);
      hasSignal_.store(true);
      wake(thread_, [](Word word) { return std::optional(word | kReady); });
    } else {
      changeSignalMask(SIG_UNBLOCK, bitOf(number));
      changeSignalMask(SIG_BLOCK, bitOf(number));
    }
  }
}

void Guest::leaveHome() {
  if (away_) return;
  if (signals_ == Signals::kEndWaits) homeId_ = ::gettid();
  sigset_t all;
  ::sigfillset(&all);
  setSignalMask(all, &signalsAtHome_);
  thread_.context.jumpTo(side_);
  thread_.core->resumeGuest();
  away_ = true;
}

void Guest::goHome() {
  if (!away_) return;
  away_ = false;
  if (signals_ == Signals::kEndWaits) {
    recalled_.store(true);
    rawSyscall(SYS_tgkill, ::getpid(), homeId_, kRecall);
  }
  thread_.core->dismissGuest(&arrival_);
  hasSignal_.store(false, std::memory_order_relaxed);
  setSignalMask(signalsAtHome_, nullptr);
}

bool Guest::watch(int fd) { return SchedulerRef().require().poller().watch(fd, thread_); }

void Guest::unwatch(int fd) { SchedulerRef().require().poller().unwatch(fd); }

void Guest::forgetReadiness() {
  if ((thread_.word.load(std::memory_order_relaxed) & kReady) != 0) thread_.word.fetch_and(~kReady);
}

bool Guest::hasCpuToItself() const { return !thread_.core->sleepsWhenIdle(); }

bool Guest::awaitReadiness(Deadline deadline) {
  for (;;) {
    const Word word = thread_.word.load(std::memory_order_acquire);
    if ((word & kReady) != 0) return true;
    if (deadline.hasPassed()) return false;
    thread_.core->suspendGuest(word, deadline.time());
  }
}

void Guest::sleep(Deadline deadline) {
  while (!deadline.hasPassed()) {
    thread_.core->suspendGuest(thread_.word.load(std::memory_order_relaxed), deadline.time());
  }
}

void Guest::yield() { thread_.core->suspendGuest(kRunnable, kNever); }

}  // namespace weft::detail
