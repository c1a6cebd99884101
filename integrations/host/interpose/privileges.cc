// The calls that change what a process may do.
//
// The kernel keeps credentials, filters and namespaces for each thread. A worker's code runs on the
// kernel thread of a core, so it must not stay hosted once its own kernel thread has other rights.

#include "host/interpose/privileges.h"

#include <grp.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/interpose/holding.h"
#include "host/interpose/wrapping.h"
#include "host/supervise/hosting_state.h"
#include "host/worker/workers.h"

namespace weft::host {

void beforeChangeToOneThread() {
  returnToKernelThread(Departure::kThread);
  // Threads that start later inherit the change.
  if (hasHostingEnded() || (Workers::all().threads() <= 1 && !hasOwnThreads())) return;
  endHostingAndWait(
      "it changes the rights or namespaces of a single thread, which a core would not share; have "
      "it do that before it starts threads or waits in epoll_wait");
}

void beforeFilter() {
  returnToKernelThread(Departure::kThread);
  if (hasHostingEnded() && !hasOwnThreads()) return;
  endHostingAndWait(
      "it installs a seccomp filter of its own, which the runtime would escape or be killed by; "
      "use systemd's SystemCallFilter= instead");
}

// PR_SET_NO_NEW_PRIVS and the bounding set count only at exec, which never happens on a core.
void beforePrctl(const long* arguments) {
  const auto option = static_cast<int>(arguments[0]);
  // A filter without a program only asks whether the kernel has filters.
  if (option == PR_SET_SECCOMP && (arguments[1] != SECCOMP_MODE_FILTER || arguments[2] != 0)) {
    return beforeFilter();
  }
  // These two decide which capabilities the thread keeps through setuid().
  if (option == PR_SET_SECUREBITS || option == PR_SET_KEEPCAPS) return beforeChangeToOneThread();
  returnToKernelThread(Departure::kThread);
}

namespace {

void beforeThreadsRights(const long* /*arguments*/) { beforeChangeToOneThread(); }

// The C library changes every thread's credentials from a signal handler, which goes by the
// thread-local storage that it finds. So each thread must be on its own kernel thread.
template <typename Change, typename... Arguments>
int changeForAllThreads(Change change, Arguments... arguments) {
  const bool isHeld = holdAllThreads();
  const int result = change(arguments...);
  if (isHeld) Workers::all().openGate();
  return result;
}

}  // namespace
}  // namespace weft::host

WEFT_REDIRECT(capset, weft::host::beforeThreadsRights)
WEFT_REDIRECT(setfsuid, weft::host::beforeThreadsRights)
WEFT_REDIRECT(setfsgid, weft::host::beforeThreadsRights)
WEFT_REDIRECT(unshare, weft::host::beforeThreadsRights)
WEFT_REDIRECT(setns, weft::host::beforeThreadsRights)
WEFT_REDIRECT(prctl, weft::host::beforePrctl)

using weft::host::changeForAllThreads;

#pragma GCC visibility push(default)
extern "C" {

int setuid(uid_t user) noexcept { return changeForAllThreads(WEFT_NEXT(setuid), user); }
int setgid(gid_t group) noexcept { return changeForAllThreads(WEFT_NEXT(setgid), group); }
int seteuid(uid_t user) noexcept { return changeForAllThreads(WEFT_NEXT(seteuid), user); }
int setegid(gid_t group) noexcept { return changeForAllThreads(WEFT_NEXT(setegid), group); }
int setreuid(uid_t real, uid_t effective) noexcept {
  return changeForAllThreads(WEFT_NEXT(setreuid), real, effective);
}
int setregid(gid_t real, gid_t effective) noexcept {
  return changeForAllThreads(WEFT_NEXT(setregid), real, effective);
}
int setresuid(uid_t real, uid_t effective, uid_t saved) noexcept {
  return changeForAllThreads(WEFT_NEXT(setresuid), real, effective, saved);
}
int setresgid(gid_t real, gid_t effective, gid_t saved) noexcept {
  return changeForAllThreads(WEFT_NEXT(setresgid), real, effective, saved);
}
int setgroups(size_t count, const gid_t* groups) noexcept {
  return changeForAllThreads(WEFT_NEXT(setgroups), count, groups);
}
int initgroups(const char* user, gid_t group) {
  return changeForAllThreads(WEFT_NEXT(initgroups), user, group);
}

}  // extern "C"
#pragma GCC visibility pop
