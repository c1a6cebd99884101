#include <unistd.h>

#include <csignal>

#include "hosting/hosting.h"
#include "io/run_io.h"
#include "sched/retire.h"
#include "sched/run_ref.h"
#include "sched/waiting.h"
#include "support/error.h"

namespace weft::hosting {
namespace {

using namespace detail;

// The second stack has to hold a placement, and the handlers of the C library's own signals, which
// cannot be blocked.
constexpr std::size_t kSecondStackSize = std::size_t{64} * 1024;

// Not through the C library, whose functions the host library interposes.
void setSignalMask(const sigset_t& mask, sigset_t* previous) {
  rawSyscall(SYS_rt_sigprocmask, SIG_SETMASK, reinterpret_cast<long>(&mask),
             reinterpret_cast<long>(previous), _NSIG / 8);
}

// An adopted thread sends this to its own kernel thread, to end that one's wait for signals. Linux
// never raises it.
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

EpollBackend& sharedSet(const RunRef& run) {
  run.require();
  return RunPart<RunIo>::get().sharedSet;
}

}  // namespace

// What an adopted thread shares with its own kernel thread. The AdoptedThread owns it.
struct AdoptedThread::State {
  // The kernel thread runs this on the second stack.
  [[noreturn]] static void waitForReturns(Context::Transfer transfer);
  void takeSignalsUntilRecalled();

  [[gnu::tls_model("initial-exec")]] static inline thread_local State* current = nullptr;

  const Signals signals;
  const std::unique_ptr<std::byte[]> secondStack =
      std::make_unique_for_overwrite<std::byte[]>(kSecondStackSize);
  Thread& thread = takeRecord();
  Context secondContext;
  // The signal mask and the id of the kernel thread, from before the move to a core.
  sigset_t ownMask{};
  pid_t ownId = 0;
  // The kernel thread sets it before it sets kReady, and the adopted thread clears it on its
  // return.
  std::atomic<bool> hasSignal{false};
  // The adopted thread sets it before it sends kRecall, and the kernel thread clears it.
  std::atomic<bool> recalled{false};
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
    if (self.signals == Signals::kEndWaits) self.takeSignalsUntilRecalled();
    while (self.returned.exchange(0, std::memory_order_acquire) == 0) futexWait(&self.returned, 0);
    self.secondContext.jumpTo(self.thread.context);
  }
}

// A handler must not run here, where it would share thread-local storage with the adopted thread.
// So each signal is taken and then queued again, to be delivered when it is unblocked.
void AdoptedThread::State::takeSignalsUntilRecalled() {
  SignalBits wanted = bitOf(kRecall);
  for (int number = 1; number < _NSIG; ++number) {
    const bool isTheLibrarys = number >= __SIGRTMIN && number < SIGRTMIN;
    if (!isTheLibrarys && ::sigismember(&ownMask, number) == 0) wanted |= bitOf(number);
  }
  for (;;) {
    siginfo_t info;
    const auto number =
        static_cast<int>(rawSyscall(SYS_rt_sigtimedwait, reinterpret_cast<long>(&wanted),
                                    reinterpret_cast<long>(&info), 0, sizeof wanted));
    if (number == kRecall && recalled.exchange(false)) return;
    if (number <= 0 || number == kRecall) continue;

    rawSyscall(SYS_rt_tgsigqueueinfo, ::getpid(), ownId, number, reinterpret_cast<long>(&info));
    if (hasHandler(number)) {
      wanted &= ~bitOf(number);
      hasSignal.store(true);
      wake(thread, [](Word word) { return std::optional(word | kReady); });
    } else {
      changeSignalMask(SIG_UNBLOCK, bitOf(number));
      changeSignalMask(SIG_BLOCK, bitOf(number));
    }
  }
}

AdoptedThread::AdoptedThread(Signals signals) : state_(new State{signals}) {
  Thread& thread = state_->thread;
  thread.threadPointer = threadPointer();
  thread.word.store(liveWord(thread.word.load(), kDefaultClass));
  state_->secondContext.prepare({state_->secondStack.get(), kSecondStackSize},
                                State::waitForReturns);
  State::current = state_.get();
}

AdoptedThread::~AdoptedThread() {
  WEFT_CHECK(!onCore_, "an adopted thread ended while it was on a core");
  state_->secondContext.discard();
  retire(state_->thread);
  returnRecord(state_->thread);
}

void AdoptedThread::moveToCore() {
  if (onCore_) return;
  if (state_->signals == Signals::kEndWaits) state_->ownId = ::gettid();
  sigset_t all;
  ::sigfillset(&all);
  setSignalMask(all, &state_->ownMask);
  state_->thread.context.jumpTo(state_->secondContext);
  state_->thread.dispatcher->resumeAdopted();
  onCore_ = true;
}

void AdoptedThread::returnToKernelThread() {
  if (!onCore_) return;
  onCore_ = false;
  if (state_->signals == Signals::kEndWaits) {
    state_->recalled.store(true);
    rawSyscall(SYS_tgkill, ::getpid(), state_->ownId, kRecall);
  }
  state_->thread.dispatcher->dismissAdopted(state_->returned);
  state_->hasSignal.store(false, std::memory_order_relaxed);
  setSignalMask(state_->ownMask, nullptr);
}

bool AdoptedThread::watch(int fd) { return sharedSet(RunRef()).watch(fd, state_->thread); }

void AdoptedThread::unwatch(int fd) { sharedSet(RunRef()).unwatch(fd); }

void AdoptedThread::forgetReadiness() {
  std::atomic<Word>& word = state_->thread.word;
  if ((word.load(std::memory_order_relaxed) & kReady) != 0) word.fetch_and(~kReady);
}

bool AdoptedThread::hasSignal() const { return state_->hasSignal.load(); }

bool AdoptedThread::hasCpuToItself() const { return state_->thread.dispatcher->hasCpuToItself(); }

bool AdoptedThread::awaitReadiness(Deadline deadline) {
  Thread& thread = state_->thread;
  for (;;) {
    const Word word = thread.word.load(std::memory_order_acquire);
    if ((word & kReady) != 0) return true;
    if (deadline.hasPassed()) return false;
    thread.dispatcher->suspendAdopted(word, deadline.time());
  }
}

void AdoptedThread::sleep(Deadline deadline) {
  Thread& thread = state_->thread;
  while (!deadline.hasPassed()) {
    thread.dispatcher->suspendAdopted(thread.word.load(std::memory_order_relaxed), deadline.time());
  }
}

void AdoptedThread::yield() { state_->thread.dispatcher->suspendAdopted(kRunnable, kNever); }

}  // namespace weft::hosting
