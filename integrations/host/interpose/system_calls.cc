// syscall(), through which programs make the calls that the C library does not declare, and
// gettid().

#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdarg>

#include "host/interpose/affinity.h"
#include "host/interpose/privileges.h"
#include "host/interpose/signals.h"
#include "host/interpose/sockets.h"
#include "host/interpose/transfers.h"
#include "host/interpose/wrapping.h"
#include "host/profiles/linked_code.h"
#include "host/supervise/hosting_state.h"
#include "host/worker/signal_actions.h"

namespace {

using namespace weft::host;
using Arguments = std::array<long, 6>;

// Headers from before Linux 5.13 lack these. They are the same on both architectures.
constexpr long kCloseRange = 436;
constexpr long kLandlockRestrictSelf = 446;

bool onlyWakes(long futexOperation) {
  const long command = futexOperation & FUTEX_CMD_MASK;
  return command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET || command == FUTEX_WAKE_OP ||
         command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE;
}

// Deals with held writes as the wrapper of the same call does, but never holds one.
void beforeSocketCall(long number, const Arguments& arguments) {
  const auto fd = static_cast<int>(arguments[0]);
  switch (number) {
    case SYS_read:
      return beforeRead(fd);
    case SYS_sendmsg:
      retirePassedSockets(reinterpret_cast<const msghdr*>(arguments[1]));
      [[fallthrough]];
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_getsockopt:
      sendOwnWrites();
      return beforeUse(fd);
    case SYS_splice:
      return beforeUse(static_cast<int>(arguments[2]));
    case SYS_fcntl:
      return beforeFcntl(arguments.data());
    case SYS_ioctl:
    case SYS_setsockopt:
      return beforeChange(fd);
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
      beforeClosing(arguments[1], arguments[1]);
      [[fallthrough]];
    case SYS_dup:
    case SYS_shutdown:
      return retireSocket(fd);
    case SYS_close:
      return beforeClosing(fd, fd);
    case kCloseRange:
      return beforeClosing(fd, arguments[1]);
    case SYS_exit_group:
      return endHoldingWrites();
    case SYS_clone:
    case SYS_execve:
    case SYS_execveat:
      return sendAllWrites();
    default:
      return;
  }
}

// A call that is not listed is made on the caller's own kernel thread, where it is sure to be
// right.
void before(long number, const Arguments& arguments) {
  switch (number) {
    case SYS_read:
    case SYS_write:
    case SYS_close:
    case SYS_accept4:
    case SYS_recvmmsg:
    case SYS_sendmmsg:
    case SYS_statx:
    case SYS_getpid:
    case SYS_getcpu:
    case SYS_getrandom:
    case SYS_membarrier:
      return;
    case SYS_futex:
      if (!onlyWakes(arguments[1])) returnToKernelThread(Departure::kWait);
      return;
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
    case SYS_setfsuid:
    case SYS_setfsgid:
    case SYS_capset:
    case SYS_unshare:
    case SYS_setns:
    case kLandlockRestrictSelf:
      return beforeChangeToOneThread();
    case SYS_seccomp:
      // Libraries find out what the kernel offers by calls that lack a program.
      if (static_cast<int>(arguments[0]) == SECCOMP_SET_MODE_FILTER && arguments[2] != 0) {
        return beforeFilter();
      }
      break;
    case SYS_prctl:
      return beforePrctl(arguments.data());
    case SYS_tkill:
      noteSignalForThread(arguments[1]);
      break;
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
      noteSignalForThread(arguments[2]);
      break;
    case SYS_signalfd4:
      noteSignalfd(arguments[1]);
      break;
    case SYS_rt_sigaction:
      if (arguments[1] == 0 || !hasOwnThreads()) break;
      if (const auto signal = static_cast<int>(arguments[0]); !isCoreSignal(signal)) {
        // The new action is not read, because a bad address must give EFAULT.
        beforeNewHandler(signal, SIG_ERR);
        break;
      }
      returnToKernelThread(Departure::kSignal);
      return endHostingAndWait(
          "it sets a signal's action without the C library; have it call sigaction");
    case SYS_rseq:
      endHosting(kUsesRseq);
      break;
    case SYS_io_uring_setup:
      endHosting(kUsesIoUring);
      break;
    default:
      break;
  }
  returnToKernelThread(Departure::kThread);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

pid_t gettid() noexcept {
  const Worker* const worker = Worker::onCore();
  return worker != nullptr ? worker->id() : WEFT_NEXT(gettid)();
}

long syscall(long number, ...) noexcept {
  if (number == SYS_gettid) return gettid();
  // Like the C library, this passes on six arguments however many were given.
  Arguments arguments;
  va_list list;
  va_start(list, number);
  for (long& argument : arguments) argument = va_arg(list, long);
  va_end(list);
  beforeSocketCall(number, arguments);
  before(number, arguments);
  const long result = WEFT_NEXT(syscall)(number, arguments[0], arguments[1], arguments[2],
                                         arguments[3], arguments[4], arguments[5]);
  const auto thread = static_cast<pid_t>(arguments[0]);
  auto* const cpus = reinterpret_cast<cpu_set_t*>(arguments[2]);
  if (number == SYS_sched_setaffinity) {
    return afterSettingAffinity(thread, static_cast<unsigned>(arguments[1]), cpus, result);
  }
  if (number == SYS_sched_getaffinity && result > 0) widenAffinity(thread, result, cpus);
  return result;
}

}  // extern "C"
#pragma GCC visibility pop
