#include "host/launch/filter_probe.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <new>

#include "support/files.h"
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
  bool mayTuneScheduler = false;
  bool mayTryIoUring = true;
};

bool isRefused(long number, long first = -1) {
  const long error = -support::rawSyscall(number, first, -1, -1, -1, -1, -1);
  return error == EPERM || error == EACCES || error == ENOSYS;
}

void tryCalls(volatile Progress& progress, FilterQuestion question) {
  for (const Call& call : kCalls) {
    progress.trying = &call;
    if (!isRefused(call.number, call.first)) continue;
    if (call.loss == Loss::kHosting) return;
    if (call.loss == Loss::kHeldWrites) progress.mayHoldWrites = false;
  }
  progress.trying = nullptr;
  progress.mayTryIoUring = !question.wantsIoUring;
  if (question.isContainers) {
    // Hosting goes on if these only fail.
    for (const long number : {SYS_getpriority, SYS_sched_setattr, SYS_sched_setscheduler}) {
      isRefused(number);
    }
    progress.mayTuneScheduler = true;
  }
  if (!question.wantsIoUring) return;
  progress.mayTryIoUring = isRefused(SYS_io_uring_setup) ||
                           (!isRefused(SYS_io_uring_enter) && !isRefused(SYS_io_uring_register));
}

// Returns false if there could be no child. The C library's fork() would run the caller's handlers.
bool tryCallsInChild(volatile Progress& progress, FilterQuestion question) {
  using support::rawSyscall;
  const auto exchangeMask = [](std::uint64_t mask) {
    rawSyscall(SYS_rt_sigprocmask, SIG_SETMASK, reinterpret_cast<long>(&mask),
               reinterpret_cast<long>(&mask), sizeof mask);
    return mask;
  };
  // With every signal blocked, a filter that sends SIGSYS ends the child too.
  const std::uint64_t mask = exchangeMask(~std::uint64_t{0});
  const long child = rawSyscall(SYS_clone, 0, 0, 0);
  if (child == 0) {
    rawSyscall(SYS_prctl, PR_SET_DUMPABLE, 0, 0);
    tryCalls(progress, question);
    rawSyscall(SYS_exit_group, 0, 0, 0);
  }
  if (child > 0) rawSyscall(SYS_wait4, child, 0, __WALL);
  exchangeMask(mask);
  return child > 0;
}

}  // namespace

bool isFiltered() { return ::prctl(PR_GET_SECCOMP) > 0; }

std::string countFilters() {
  // A filter may kill for prctl(), whereas any program can read a file.
  constexpr std::string_view kField = "\nSeccomp_filters:\t";
  const std::string status = support::readFile("/proc/self/status").value_or("");
  const auto field = status.find(kField);
  if (field == std::string::npos) return isFiltered() ? "some" : "0";
  const auto start = field + kField.size();
  return status.substr(start, status.find('\n', start) - start);
}

FilterFindings probeFilter(FilterQuestion question) {
  if (!isFiltered()) return {};
  void* const page =
      ::mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return {.mayTuneScheduler = false, .mayTryIoUring = false};
  volatile Progress& progress = *new (page) Progress;
  const bool wasTried = tryCallsInChild(progress, question);
  // Many filters kill for io_uring, so it is not risked if it could not be tried.
  FilterFindings findings{.mayHoldWrites = progress.mayHoldWrites,
                          .mayTuneScheduler = progress.mayTuneScheduler,
                          .mayTryIoUring = wasTried && progress.mayTryIoUring};
  if (const Call* const forbidden = progress.trying) {
    const std::string name = forbidden->name;
    findings.obstacle = "its seccomp filter forbids the system call " + name +
                        (question.isContainers ? "; allow that in the container's seccomp profile"
                                               : "; allow that, as with SystemCallFilter=" + name);
  }
  ::munmap(page, sizeof(Progress));
  return findings;
}

}  // namespace weft::host
