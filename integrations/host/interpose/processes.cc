// Starting and ending the program, and starting others. A new process inherits the CPUs, the
// scheduling and the signal mask of the kernel thread that starts it, so that has to be the
// caller's own.

#include <unistd.h>

#include <cstdlib>

#include "host/interpose/main_thread.h"
#include "host/interpose/wrapping.h"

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

}  // namespace

WEFT_ON_KERNEL_THREAD(fork, kProcess)
WEFT_ON_KERNEL_THREAD(_Fork, kProcess)
WEFT_ON_KERNEL_THREAD(vfork, kProcess)
WEFT_ON_KERNEL_THREAD(__vfork, kProcess)
WEFT_ON_KERNEL_THREAD(clone, kProcess)
WEFT_ON_KERNEL_THREAD(daemon, kProcess)
WEFT_ON_KERNEL_THREAD(forkpty, kProcess)
WEFT_ON_KERNEL_THREAD(system, kProcess)
WEFT_ON_KERNEL_THREAD(popen, kProcess)
WEFT_ON_KERNEL_THREAD(posix_spawn, kProcess)
WEFT_ON_KERNEL_THREAD(posix_spawnp, kProcess)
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

// The process ends as a whole, so the caller need not leave its core.
void _exit(int status) {
  weft::host::noteExit(status);
  ::_Exit(status);
}

}  // extern "C"
#pragma GCC visibility pop
