#include "host/launch/filter_probe.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "support/raw_syscall.h"

namespace weft::host {
namespace {

// A system call, and a first argument with which it has no effect if all others are -1.
struct Call {
  const char* name;
  long number;
  long first = -1;
  // Whether hosting can do without it, provided that the filter only makes it fail.
  bool isOptional = false;
};

#define WEFT_CALL(name, ...) \
  Call { #name, SYS_##name, __VA_ARGS__ }

constexpr Call kCalls[] = {WEFT_CALL(socket, AF_UNIX, true),
                           WEFT_CALL(socketpair, AF_UNIX, true),
                           WEFT_CALL(connect, -1, true),
                           WEFT_CALL(sendto, -1, true),
                           WEFT_CALL(sendmsg, -1, true),
                           WEFT_CALL(recvmsg, -1, true),
                           WEFT_CALL(setsockopt, -1, true),
                           WEFT_CALL(getsockopt, -1, true),
                           WEFT_CALL(shutdown, -1, true),
                           WEFT_CALL(membarrier),
                           WEFT_CALL(madvise, -1, true),
                           WEFT_CALL(faccessat, -1, true),
                           WEFT_CALL(sched_getscheduler, -1, true),
                           WEFT_CALL(getrusage, -2, true),
                           WEFT_CALL(eventfd2),
                           WEFT_CALL(timerfd_create),
                           WEFT_CALL(timerfd_settime),
                           WEFT_CALL(epoll_pwait),
                           WEFT_CALL(sigaltstack),
                           WEFT_CALL(tgkill),
                           WEFT_CALL(rt_sigpending, -1, true),
                           WEFT_CALL(rt_sigtimedwait),
                           WEFT_CALL(rt_tgsigqueueinfo)};

}  // namespace

bool isFiltered() { return ::prctl(PR_GET_SECCOMP) > 0; }

std::string obstacleInFilter() {
  if (!isFiltered()) return {};
  void* const page =
      ::mmap(nullptr, sizeof(Call*), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return {};
  // The call that the child is trying. It stays set if the child gets no further.
  auto& trying = *static_cast<const Call* volatile*>(page);
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_DUMPABLE, 0);
    for (const Call& call : kCalls) {
      trying = &call;
      const long error = -support::rawSyscall(call.number, call.first, -1, -1, -1, -1, -1);
      if (!call.isOptional && (error == EPERM || error == EACCES || error == ENOSYS)) ::_exit(1);
    }
    trying = nullptr;
    ::_exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  const Call* const forbidden = trying;
  ::munmap(page, sizeof(Call*));
  if (forbidden == nullptr) return {};
  return "its seccomp filter forbids the system call " + std::string(forbidden->name) +
         "; allow that, as with SystemCallFilter=" + forbidden->name;
}

}  // namespace weft::host
