// The calls that concern signals. A thread's mask, its pending signals and its alternate stack are
// those of its own kernel thread.

#include "host/interpose/signals.h"

#include <pthread.h>
#include <sys/signalfd.h>

#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>

#include "host/interpose/holding.h"
#include "host/interpose/wrapping.h"
#include "host/supervise/hosting_state.h"
#include "host/worker/signal_actions.h"

namespace {

using namespace weft::host;
using weft::hosting::SignalBits;

// The signals that any signalfd has been asked for, and those that the server has sent to a single
// thread. Both are sequentially consistent, so whoever adds a signal second finds it in the other.
std::atomic<SignalBits> readFromDescriptors = 0;
std::atomic<SignalBits> sentToThreads = 0;

// The caller goes on only once the cores are gone, since they could still swallow the signal.
void endHostingBeforeSignal(const char* reason) {
  returnToKernelThread(Departure::kSignal);
  if (!hasHostingEnded()) endHostingAndWait(reason);
}

// A signalfd shows a kernel thread its own pending signals, which a core would never have. And a
// core that polls one for a worker makes epoll forget that it was ready.
void endHostingForSignalfd() {
  endHostingBeforeSignal(
      "it reads a signal from a signalfd, and sends that signal to a single thread");
}

// The sender may be the receiver, whose handler must have run when the call returns.
template <int kIndex>
void beforeSignal(const long* arguments) {
  if (static_cast<int>(arguments[kIndex]) != 0) returnToKernelThread(Departure::kSignal);
}

template <int kIndex>
void beforeSignalForThread(const long* arguments) {
  beforeSignal<kIndex>(arguments);
  noteSignalForThread(arguments[kIndex]);
}

void beforeSignalfd(const long* arguments) { noteSignalfd(arguments[1]); }

void ifSavingMask(const long* arguments) {
  if (static_cast<int>(arguments[1]) != 0) returnToKernelThread(Departure::kSignal);
}

void ifRestoringMask(const long* arguments) {
  if (reinterpret_cast<const __jmp_buf_tag*>(arguments[0])->__mask_was_saved == 0) return;
  returnToKernelThread(Departure::kSignal);
}

// Once hosting is over, the server may be under a seccomp filter that allows no more than its own
// calls.
bool keepsActionOf(int number) {
  return isCoreSignal(number) && (!hasHostingEnded() || hasOwnThreads());
}

// What the older ways to set an action come down to.
sighandler_t setHandler(int number, sighandler_t handler, unsigned flags) {
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  changeAction(number, &action, &action);
  return action.sa_handler;
}

}  // namespace

void weft::host::noteSignalForThread(long number) {
  const auto signal = static_cast<int>(number);
  if (signal <= 0 || signal >= NSIG) return;
  sentToThreads |= weft::hosting::bitOf(signal);
  if ((readFromDescriptors & weft::hosting::bitOf(signal)) != 0) endHostingForSignalfd();
  if (signal == weft::hosting::kRecallSignal) {
    endHostingBeforeSignal("it sends SIGSTKFLT, which Weft needs; have it use another signal");
  }
}

// The kernel discards an ignored signal as it is sent, unless its thread blocks it. The kernel
// thread of a worker that is on a core blocks them all, so one may still be queued, and must not
// meet the new handler. SIGPIPE and its like are left out: those that the server causes go to the
// core, and libraries ignore SIGPIPE around every write.
void weft::host::beforeNewHandler(int number, sighandler_t handler) {
  if (hosting::isIgnored(number, handler) || isCoreSignal(number) || !hasOwnThreads()) return;
  struct sigaction before {};
  if (WEFT_NEXT(sigaction)(number, nullptr, &before) != 0) return;
  if (hosting::isIgnored(number, before.sa_handler)) settleSignals();
}

void weft::host::noteSignalfd(long set) {
  SignalBits bits = 0;
  std::memcpy(&bits, reinterpret_cast<const void*>(set), sizeof bits);
  readFromDescriptors |= bits;
  if ((sentToThreads & bits) != 0) endHostingForSignalfd();
}

// Sending.
WEFT_REDIRECT(kill, beforeSignal<1>)
WEFT_REDIRECT(killpg, beforeSignal<1>)
WEFT_REDIRECT(sigqueue, beforeSignal<1>)
WEFT_REDIRECT(pidfd_send_signal, beforeSignal<1>)
WEFT_REDIRECT(raise, beforeSignalForThread<0>)
WEFT_REDIRECT(gsignal, beforeSignalForThread<0>)
WEFT_REDIRECT(pthread_kill, beforeSignalForThread<1>)
WEFT_REDIRECT(tgkill, beforeSignalForThread<2>)
WEFT_ON_KERNEL_THREAD(abort, kSignal)
WEFT_ON_KERNEL_THREAD(__assert_fail, kSignal)

// Masks, and waits for signals.
WEFT_ON_KERNEL_THREAD(pthread_sigmask, kSignal)
WEFT_ON_KERNEL_THREAD(sigprocmask, kSignal)
WEFT_ON_KERNEL_THREAD(sigblock, kSignal)
WEFT_ON_KERNEL_THREAD(sigsetmask, kSignal)
WEFT_ON_KERNEL_THREAD(siggetmask, kSignal)
WEFT_ON_KERNEL_THREAD(sighold, kSignal)
WEFT_ON_KERNEL_THREAD(sigrelse, kSignal)
WEFT_ON_KERNEL_THREAD(sigpending, kSignal)
WEFT_ON_KERNEL_THREAD(sigaltstack, kSignal)
WEFT_ON_KERNEL_THREAD(sigwait, kSignal)
WEFT_ON_KERNEL_THREAD(sigwaitinfo, kSignal)
WEFT_ON_KERNEL_THREAD(sigtimedwait, kSignal)
WEFT_ON_KERNEL_THREAD(sigsuspend, kSignal)
WEFT_ON_KERNEL_THREAD(sigpause, kSignal)
WEFT_ON_KERNEL_THREAD(__xpg_sigpause, kSignal)
WEFT_ON_KERNEL_THREAD(pause, kSignal)
WEFT_REDIRECT(signalfd, beforeSignalfd)

// Jumps that save or restore the mask.
WEFT_REDIRECT(__sigsetjmp, ifSavingMask)
WEFT_REDIRECT(longjmp, ifRestoringMask)
WEFT_REDIRECT(_longjmp, ifRestoringMask)
WEFT_REDIRECT(siglongjmp, ifRestoringMask)
WEFT_REDIRECT(__longjmp_chk, ifRestoringMask)
WEFT_ON_KERNEL_THREAD(setjmp, kSignal)
WEFT_ON_KERNEL_THREAD(getcontext, kSignal)
WEFT_ON_KERNEL_THREAD(setcontext, kSignal)
WEFT_ON_KERNEL_THREAD(swapcontext, kSignal)

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC visibility push(default)
extern "C" {

int sigaction(int number, const struct sigaction* action, struct sigaction* previous) noexcept {
  if (keepsActionOf(number)) return changeAction(number, action, previous);
  if (action != nullptr) beforeNewHandler(number, action->sa_handler);
  return WEFT_NEXT(sigaction)(number, action, previous);
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  if (keepsActionOf(number)) return setHandler(number, handler, SA_RESTART);
  beforeNewHandler(number, handler);
  return WEFT_NEXT(signal)(number, handler);
}
sighandler_t bsd_signal(int number, sighandler_t handler) noexcept {
  return signal(number, handler);
}
sighandler_t ssignal(int number, sighandler_t handler) noexcept { return signal(number, handler); }

// What signal() becomes in a program that is compiled as strict ISO C.
sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  if (keepsActionOf(number)) {
    return setHandler(number, handler, SA_RESETHAND | SA_NODEFER);
  }
  beforeNewHandler(number, handler);
  return WEFT_NEXT(__sysv_signal)(number, handler);
}
sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return __sysv_signal(number, handler);
}

int sigignore(int number) noexcept {
  if (!keepsActionOf(number)) return WEFT_NEXT(sigignore)(number);
  setHandler(number, SIG_IGN, 0);
  return 0;
}

sighandler_t sigset(int number, sighandler_t handler) noexcept {
  returnToKernelThread(Departure::kSignal);
  if (handler != SIG_HOLD) beforeNewHandler(number, handler);
  if (!keepsActionOf(number)) return WEFT_NEXT(sigset)(number, handler);
  struct sigaction before {};
  changeAction(number, nullptr, &before);
  if (handler != SIG_HOLD && setHandler(number, handler, 0) == SIG_ERR) return SIG_ERR;
  sigset_t mask;
  ::sigemptyset(&mask);
  ::sigaddset(&mask, number);
  sigset_t blocked;
  ::pthread_sigmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &mask, &blocked);
  return ::sigismember(&blocked, number) != 0 ? SIG_HOLD : before.sa_handler;
}

// The kernel thread of a worker that is on a core takes a signal and queues it again, which would
// put it behind those that were sent after it.
int pthread_sigqueue(pthread_t thread, int number, const sigval value) noexcept {
  returnToKernelThread(Departure::kSignal);
  noteSignalForThread(number);
  holdThread(thread, Departure::kSignal);
  const int result = WEFT_NEXT(pthread_sigqueue)(thread, number, value);
  releaseThread(thread);
  return result;
}

}  // extern "C"
#pragma GCC visibility pop
