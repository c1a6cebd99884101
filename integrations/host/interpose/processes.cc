// Starting and ending the program, and starting others. A new process inherits the CPUs and the
// signal mask of the kernel thread that starts it, so that has to be the caller's own.

#include <spawn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "host/interpose/main_thread.h"
#include "host/interpose/wrapping.h"
#include "host/profiles/hostable.h"

namespace {

using weft::host::returnToKernelThread;

weft::host::Main programMain = nullptr;

int hostedMain(int argc, char** argv, char** environment) {
  return weft::host::runMain(programMain, argc, argv, environment);
}

// A script that `weft run` started may end by becoming a program that cannot be hosted.
void prepareExec(const char* path) {
  returnToKernelThread();
  if (weft::host::isTheCommand()) weft::host::warnIfUnhostable(path);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int __libc_start_main(weft::host::Main main, int argc, char** argv, void (*init)(), void (*fini)(),
                      void (*loaderFini)(), void* stackEnd) {
  programMain = main;
  return WEFT_NEXT(__libc_start_main)(hostedMain, argc, argv, init, fini, loaderFini, stackEnd);
}

void exit(int status) noexcept {
  returnToKernelThread();
  weft::host::noteExit(status);
  WEFT_NEXT(exit)(status);
  __builtin_unreachable();
}

// Signal handlers call this, so it may look nothing up.
void _exit(int status) {
  weft::host::noteExit(status);
  ::_Exit(status);
}

int execv(const char* path, char* const arguments[]) noexcept {
  prepareExec(path);
  return WEFT_NEXT(execv)(path, arguments);
}

int execve(const char* path, char* const arguments[], char* const environment[]) noexcept {
  prepareExec(path);
  return WEFT_NEXT(execve)(path, arguments, environment);
}

int execvp(const char* file, char* const arguments[]) noexcept {
  // A bare name is not the file of that name in this folder.
  prepareExec(std::string_view(file).find('/') != std::string_view::npos ? file : "");
  return WEFT_NEXT(execvp)(file, arguments);
}

// clang-format off
WEFT_ON_KERNEL_THREAD(pid_t, fork, () noexcept, ())
WEFT_ON_KERNEL_THREAD(int, system, (const char* command), (command))
WEFT_ON_KERNEL_THREAD(FILE*, popen, (const char* command, const char* mode), (command, mode))
WEFT_ON_KERNEL_THREAD(int, posix_spawn,
    (pid_t* pid, const char* p, const posix_spawn_file_actions_t* f,
     const posix_spawnattr_t* t, char* const a[], char* const e[]), (pid, p, f, t, a, e))
WEFT_ON_KERNEL_THREAD(int, posix_spawnp,
    (pid_t* pid, const char* p, const posix_spawn_file_actions_t* f,
     const posix_spawnattr_t* t, char* const a[], char* const e[]), (pid, p, f, t, a, e))
// clang-format on

}  // extern "C"
#pragma GCC visibility pop
