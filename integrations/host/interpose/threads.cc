// Starting and ending a thread, and the calls that act on the caller's kernel thread.

#include <pthread.h>
#include <sched.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <new>

#include "host/interpose/wrapping.h"
#include "host/profiles/server_profile.h"
#include "host/worker/hosted_runtime.h"

namespace {

using weft::host::returnToKernelThread;
using weft::host::Worker;

// What pthread_create() was asked to run. The new thread frees it.
struct StartRoutine {
  void* (*function)(void*);
  void* argument;
};

void* runWorker(void* start) {
  const StartRoutine routine = *std::unique_ptr<StartRoutine>(static_cast<StartRoutine*>(start));
  const weft::host::PriorityBorrower borrower;
  Worker worker;
  return routine.function(routine.argument);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) noexcept {
  const auto create = WEFT_NEXT(pthread_create);
  if (weft::host::isStartingRuntime()) return create(thread, attributes, function, argument);
  returnToKernelThread();
  if (weft::host::profile().startsRuntimeWithFirstThread) weft::host::ensureRuntime();
  auto* const start = new (std::nothrow) StartRoutine{function, argument};
  const int result = start != nullptr ? create(thread, attributes, runWorker, start) : EAGAIN;
  if (result != 0) delete start;
  return result;
}

// A thread that yields is waiting for another. At real-time priority it would not let that one have
// this CPU.
int sched_yield() noexcept {
  if (const Worker* worker = Worker::onCore(); worker != nullptr && !worker->hasCpuToItself()) {
    returnToKernelThread();
  }
  return WEFT_NEXT(sched_yield)();
}

void pthread_exit(void* result) {
  returnToKernelThread();
  WEFT_NEXT(pthread_exit)(result);
  __builtin_unreachable();
}

// clang-format off
WEFT_ON_KERNEL_THREAD(int, raise, (int number) noexcept, (number))
WEFT_ON_KERNEL_THREAD(int, pthread_kill, (pthread_t t, int number) noexcept, (t, number))
WEFT_ON_KERNEL_THREAD(int, pthread_sigmask,
    (int how, const sigset_t* s, sigset_t* o) noexcept, (how, s, o))
WEFT_ON_KERNEL_THREAD(int, sigprocmask,
    (int how, const sigset_t* s, sigset_t* o) noexcept, (how, s, o))
WEFT_ON_KERNEL_THREAD(int, sched_setaffinity,
    (pid_t p, size_t n, const cpu_set_t* s) noexcept, (p, n, s))
// clang-format on

}  // extern "C"
#pragma GCC visibility pop
