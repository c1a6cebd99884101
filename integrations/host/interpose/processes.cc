// Starting and ending the program, and starting others. A new process inherits the CPUs, the
// scheduling and the signal mask of the kernel thread that starts it, so that has to be the
// caller's own.

#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "host/interpose/main_thread.h"
#include "host/interpose/wrapping.h"
#include "host/supervise/hosting_state.h"

namespace {

using weft::host::Departure;

weft::host::Main programMain = nullptr;

int hostedMain(int argc, char** argv, char** environment) {
  return weft::host::runMain(programMain, argc, argv, environment);
}

void beforeExit(const long* arguments) {
  weft::host::returnToKernelThread(Departure::kProcess);
  weft::host::noteExit(static_cast<int>(arguments[0]));
}

// `start` returns 0 or an error number. Passing it by reference spares an allocation.
template <typename Start>
int startProcess(Start start) {
  weft::host::returnToKernelThread(Departure::kProcess);
  return weft::host::withRoomForTask(std::ref(start));
}

}  // namespace

WEFT_ON_KERNEL_THREAD(_Fork, kProcess)
WEFT_ON_KERNEL_THREAD(vfork, kProcess)
WEFT_ON_KERNEL_THREAD(__vfork, kProcess)
WEFT_ON_KERNEL_THREAD(clone, kProcess)
WEFT_ON_KERNEL_THREAD(daemon, kProcess)
WEFT_ON_KERNEL_THREAD(forkpty, kProcess)
WEFT_ON_KERNEL_THREAD(system, kProcess)
WEFT_ON_KERNEL_THREAD(popen, kProcess)
WEFT_ON_KERNEL_THREAD(wordexp, kProcess)
#if __GLIBC_PREREQ(2, 39)
WEFT_ON_KERNEL_THREAD(pidfd_spawn, kProcess)
WEFT_ON_KERNEL_THREAD(pidfd_spawnp, kProcess)
#endif
WEFT_REDIRECT(exit, beforeExit)
WEFT_REDIRECT(quick_exit, beforeExit)
WEFT_REDIRECT(_Exit, [](const long*) { weft::host::endHoldingWrites(); })

#pragma GCC visibility push(default)
extern "C" {

int __libc_start_main(weft::host::Main main, int argc, char** argv, void (*init)(), void (*fini)(),
                      void (*loaderFini)(), void* stackEnd) {
  programMain = main;
  return WEFT_NEXT(__libc_start_main)(hostedMain, argc, argv, init, fini, loaderFini, stackEnd);
}

pid_t fork() noexcept {
  const auto next = WEFT_NEXT(fork);
  pid_t child = -1;
  const int error = startProcess([&] { return (child = next()) < 0 ? errno : 0; });
  if (error != 0) errno = error;
  return child;
}

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const arguments[],
                char* const environment[]) {
  const auto next = WEFT_NEXT(posix_spawn);
  return startProcess(
      [&] { return next(child, path, actions, attributes, arguments, environment); });
}

int posix_spawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const arguments[],
                 char* const environment[]) {
  const auto next = WEFT_NEXT(posix_spawnp);
  return startProcess(
      [&] { return next(child, file, actions, attributes, arguments, environment); });
}

// The process ends as a whole, so the caller need not leave its core.
void _exit(int status) {
  weft::host::noteExit(status);
  ::_Exit(status);
}

}  // extern "C"
#pragma GCC visibility pop
