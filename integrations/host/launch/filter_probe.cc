#include "host/launch/filter_probe.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <new>

#include "support/raw_syscall.h"

namespace weft::host {
namespace {

// What is lost if the filter makes a call fail. If it kills for the call, hosting is lost.
enum class Loss { kHosting, kHeldWrites, kNothing };

// A system call, and a first argument with which it has no effect if all others are -1.
struct Call {
  const char* name;
  long number;
  Loss loss = Loss::kHosting;
  long first = -1;
};

#define WEFT_CALL(name, ...) \
  Call { #name, SYS_##name, __VA_ARGS__ }

// No program starts without mmap(), so that is not among them.
constexpr Call kCalls[] = {WEFT_CALL(socket, Loss::kNothing, AF_UNIX),
                           WEFT_CALL(socketpair, Loss::kNothing, AF_UNIX),
                           WEFT_CALL(connect, Loss::kNothing),
                           WEFT_CALL(sendto, Loss::kHeldWrites),
                           WEFT_CALL(sendmsg, Loss::kHeldWrites),
                           WEFT_CALL(recvmsg, Loss::kNothing),
                           WEFT_CALL(setsockopt, Loss::kNothing),
                           WEFT_CALL(getsockopt, Loss::kHeldWrites),
                           WEFT_CALL(fcntl, Loss::kHeldWrites),
                           WEFT_CALL(ppoll, Loss::kHeldWrites),
                           WEFT_CALL(shutdown, Loss::kNothing),
                           WEFT_CALL(ioctl, Loss::kNothing),
                           WEFT_CALL(membarrier),
                           WEFT_CALL(madvise, Loss::kNothing),
                           WEFT_CALL(faccessat, Loss::kNothing),
                           WEFT_CALL(sched_getscheduler, Loss::kNothing),
                           WEFT_CALL(getrusage, Loss::kNothing, -2),
                           WEFT_CALL(eventfd2),
                           WEFT_CALL(timerfd_create),
                           WEFT_CALL(timerfd_settime),
                           WEFT_CALL(epoll_pwait),
                           WEFT_CALL(sigaltstack),
                           WEFT_CALL(tgkill),
                           WEFT_CALL(rt_sigpending, Loss::kNothing),
                           WEFT_CALL(rt_sigtimedwait),
                           WEFT_CALL(rt_tgsigqueueinfo)};

// How far the child has come. It is in memory that the parent shares, and is up to date at each
// call, since any of them may be the child's last.
struct Progress {
  // The one of kCalls that the child is trying. It stays set if the child gets no further.
  const Call* trying = nullptr;
  bool mayHoldWrites = true;
  bool mayTryIoUring = true;
};

bool isRefused(long number, long first = -1) {
  const long error = -support::rawSyscall(number, first, -1, -1, -1, -1, -1);
  return error == EPERM || error == EACCES || error == ENOSYS;
}

void tryCalls(volatile Progress& progress, bool wantsIoUring) {
  for (const Call& call : kCalls) {
    progress.trying = &call;
    if (!isRefused(call.number, call.first)) continue;
    if (call.loss == Loss::kHosting) return;
    if (call.loss == Loss::kHeldWrites) progress.mayHoldWrites = false;
  }
  progress.trying = nullptr;
  if (!wantsIoUring) return;
  progress.mayTryIoUring = false;
  progress.mayTryIoUring = isRefused(SYS_io_uring_setup) ||
                           (!isRefused(SYS_io_uring_enter) && !isRefused(SYS_io_uring_register));
}

}  // namespace

bool isFiltered() { return ::prctl(PR_GET_SECCOMP) > 0; }

FilterFindings probeFilter(bool wantsIoUring) {
  if (!isFiltered()) return {};
  void* const page =
      ::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return {.mayTryIoUring = false};
  volatile Progress& progress = *new (page) Progress;
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_DUMPABLE, 0);
    tryCalls(progress, wantsIoUring);
    ::_exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  // Many filters kill for io_uring, so it is not risked if it could not be tried.
  FilterFindings findings{.mayHoldWrites = progress.mayHoldWrites,
                          .mayTryIoUring = child > 0 && progress.mayTryIoUring};
  if (const Call* const forbidden = progress.trying) {
    findings.obstacle = "its seccomp filter forbids the system call " +
                        std::string(forbidden->name) +
                        "; allow that, as with SystemCallFilter=" + forbidden->name;
  }
  ::munmap(page, sizeof(Progress));
  return findings;
}

}  // namespace weft::host
