#include "host/worker/signal_actions.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "host/worker/signal_safe_lock.h"
#include "host/worker/workers.h"

// The C library's other name for sigaction(), which this library does not wrap.
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;

namespace weft::host {
namespace {

using hosting::bitOf;
using hosting::kRecallSignal;
using hosting::SignalBits;
using support::rawSyscall;
using Action = struct sigaction;

// Guards the two after it.
constinit support::KernelMutex mutex;
constinit std::atomic<bool> isTakenOver = false;
constinit std::array<Action, 32> serversActions{};

SignalBits bitsOf(const sigset_t& set) {
  SignalBits bits = 0;
  std::memcpy(&bits, &set, sizeof bits);
  return bits;
}

void queueToSelf(int number, siginfo_t& info) {
  rawSyscall(SYS_rt_tgsigqueueinfo, ::getpid(), rawSyscall(SYS_gettid, 0, 0, 0), number,
             reinterpret_cast<long>(&info));
}

void handle(int number, siginfo_t* info, void* context);

// A fault without a handler can end the process where it happens. The other signals need the
// handler even then: the worker may have blocked them, which the core has not.
bool needsHandler(int number, const Action& servers) {
  if (number == kRecallSignal) return true;
  if (servers.sa_handler == SIG_DFL) return number == SIGPIPE || number == SIGXFSZ;
  return servers.sa_handler != SIG_IGN;
}

void install(int number) {
  Action action = serversActions[number];
  if (needsHandler(number, action)) {
    action.sa_sigaction = handle;
    action.sa_flags = (action.sa_flags & (SA_ONSTACK | SA_RESTART)) | SA_SIGINFO;
    if (number == kRecallSignal) action.sa_flags = SA_RESTART | SA_SIGINFO;
    ::sigfillset(&action.sa_mask);
  }
  __sigaction(number, &action, nullptr);
}

// The server's action, for one delivery.
Action takeAction(int number) {
  // A child of a fork that ran no handlers may have inherited the lock in any state.
  if (!Workers::all().isOwnProcess()) return serversActions[number];
  const SignalSafeLock lock(mutex);
  const Action action = serversActions[number];
  if ((action.sa_flags & SA_RESETHAND) != 0 && isTakenOver) {
    serversActions[number].sa_handler = SIG_DFL;
    install(number);
  }
  return action;
}

void deliver(int number, siginfo_t* info, ucontext_t& interrupted) {
  const Action action = takeAction(number);
  if (action.sa_handler == SIG_IGN) return;
  if (action.sa_handler == SIG_DFL) {
    // It takes effect as this handler returns, so a core dump shows the code that was interrupted.
    __sigaction(number, &action, nullptr);
    return queueToSelf(number, *info);
  }
  exchangeSignalMask(bitsOf(interrupted.uc_sigmask) | bitsOf(action.sa_mask) |
                     ((action.sa_flags & SA_NODEFER) != 0 ? 0 : bitOf(number)));
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(number, info, &interrupted);
  } else {
    action.sa_handler(number);
  }
}

void handle(int number, siginfo_t* info, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  Worker* const worker = Worker::onCore();
  // The kernel leaves the sender out if the user has too many signals pending.
  if (number == kRecallSignal && (info->si_pid == ::getpid() || info->si_pid == 0)) {
    if (worker != nullptr) worker->answerRecall(interrupted);
    return;
  }
  if (worker != nullptr && worker->leaveCoreInHandler(interrupted)) {
    // The thread's own mask is in the frame by now.
    if ((bitsOf(interrupted.uc_sigmask) & bitOf(number)) != 0) return queueToSelf(number, *info);
  } else if (worker != nullptr && info->si_code <= 0) {
    // Somebody sent it to the process, and the kernel chose this core at a bad moment.
    rawSyscall(SYS_tgkill, ::getpid(), worker->id(), number);
    return;
  } else if (info->si_code <= 0 && hosting::passOnFromIdleCore(number, interrupted)) {
    return;
  }
  deliver(number, info, interrupted);
}

}  // namespace

void takeOverSignals() {
  const SignalSafeLock lock(mutex);
  if (isTakenOver.exchange(true)) return;
  for (const int number : hosting::kCoreSignals) {
    __sigaction(number, nullptr, &serversActions[number]);
    install(number);
  }
}

void giveBackSignals() {
  const SignalSafeLock lock(mutex);
  if (!isTakenOver.exchange(false)) return;
  for (const int number : hosting::kCoreSignals) {
    __sigaction(number, &serversActions[number], nullptr);
  }
}

void giveBackSignalsInChild() {
  std::construct_at(&mutex);
  if (isTakenOver) giveBackSignals();
}

bool isCoreSignal(int number) {
  return std::ranges::find(hosting::kCoreSignals, number) != hosting::kCoreSignals.end();
}

int changeAction(int number, const Action* action, Action* previous) {
  if (!Workers::all().isOwnProcess()) return __sigaction(number, action, previous);
  // The caller's memory is touched outside the lock, where a fault would be fatal.
  const Action wanted = action != nullptr ? *action : Action{};
  Action before{};
  {
    const SignalSafeLock lock(mutex);
    if (!isTakenOver) {
      __sigaction(number, action != nullptr ? &wanted : nullptr, &before);
    } else {
      before = serversActions[number];
      if (action != nullptr) {
        serversActions[number] = wanted;
        install(number);
      }
    }
  }
  if (previous != nullptr) *previous = before;
  return 0;
}

}  // namespace weft::host
