// Starting, ending and scheduling a thread.

#include <pthread.h>
#include <sched.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

#include "host/interpose/affinity.h"
#include "host/interpose/holding.h"
#include "host/interpose/wrapping.h"
#include "host/profiles/server_profile.h"
#include "host/supervise/hosting_state.h"
#include "host/supervise/own_threads.h"
#include "host/supervise/spare_threads.h"
#include "host/worker/workers.h"

namespace {

using namespace weft::host;

// What pthread_create() was asked to run. The new thread frees it.
struct StartRoutine {
  void* (*function)(void*);
  void* argument;
  ThreadView view;
};

void* runWorker(void* start) {
  struct Ending {
    ~Ending() { noteEndOfThread(); }
  } const ending;
  const StartRoutine routine = *std::unique_ptr<StartRoutine>(static_cast<StartRoutine*>(start));
  const Worker worker(/*mayBeAdopted=*/true, routine.view);
  return routine.function(routine.argument);
}

// A thread that yields is waiting for another. At real-time priority it would not let that one have
// this CPU.
void beforeYield(const long* /*arguments*/) {
  Worker* const worker = Worker::onCore();
  if (worker != nullptr &&
      worker->pinned([&] { return worker->isOnCore() && !worker->hasCpuToItself(); })) {
    worker->returnToKernelThread(Departure::kWait);
  }
}

}  // namespace

WEFT_ON_KERNEL_THREAD(pthread_exit, kProcess)
WEFT_ON_KERNEL_THREAD(thrd_exit, kProcess)
WEFT_REDIRECT(sched_yield, beforeYield)
WEFT_REDIRECT(thrd_yield, beforeYield)

// These start threads that are never adopted, and that inherit from the caller's kernel thread.
WEFT_ON_KERNEL_THREAD(getaddrinfo_a, kProcess)
WEFT_ON_KERNEL_THREAD(mq_notify, kProcess)
WEFT_ON_KERNEL_THREAD(aio_read, kProcess)
WEFT_ON_KERNEL_THREAD(aio_read64, kProcess)
WEFT_ON_KERNEL_THREAD(aio_fsync, kProcess)
WEFT_ON_KERNEL_THREAD(aio_fsync64, kProcess)

// These act on the caller's kernel thread, or can.
WEFT_ON_KERNEL_THREAD(pthread_setname_np, kThread)
WEFT_ON_KERNEL_THREAD(pthread_getname_np, kThread)
WEFT_ON_KERNEL_THREAD(pthread_setschedparam, kThread)
WEFT_ON_KERNEL_THREAD(pthread_getschedparam, kThread)
WEFT_ON_KERNEL_THREAD(pthread_setschedprio, kThread)
WEFT_ON_KERNEL_THREAD(sched_setscheduler, kThread)
WEFT_ON_KERNEL_THREAD(sched_getscheduler, kThread)
WEFT_ON_KERNEL_THREAD(sched_setparam, kThread)
WEFT_ON_KERNEL_THREAD(sched_getparam, kThread)
WEFT_ON_KERNEL_THREAD(sched_rr_get_interval, kThread)
WEFT_ON_KERNEL_THREAD(setpriority, kThread)
WEFT_ON_KERNEL_THREAD(getpriority, kThread)
WEFT_ON_KERNEL_THREAD(nice, kThread)
WEFT_ON_KERNEL_THREAD(capget, kThread)
WEFT_ON_KERNEL_THREAD(personality, kThread)
WEFT_ON_KERNEL_THREAD(ptrace, kThread)
#if __GLIBC_PREREQ(2, 41)
WEFT_ON_KERNEL_THREAD(sched_setattr, kThread)
WEFT_ON_KERNEL_THREAD(sched_getattr, kThread)
#endif

#pragma GCC visibility push(default)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                   void* argument) noexcept {
  const auto create = WEFT_NEXT(pthread_create);
  if (createsOwnThreads()) return createOwnThread(create, thread, function, argument);
  returnToKernelThread(Departure::kProcess);
  if (hasHostingEnded()) return create(thread, attributes, function, argument);
  if (profile().startsRuntimeWithFirstThread) beginHosting();

  auto* const start =
      new (std::nothrow) StartRoutine{function, argument, {affinityOfNewThread(attributes)}};
  if (start == nullptr) return EAGAIN;
  noteNewThread();
  const auto attempt = [&] { return create(thread, attributes, runWorker, start); };
  const int result = withRoomForTask(std::ref(attempt));
  if (result != 0) {
    noteEndOfThread();
    delete start;
  }
  return result;
}

// The signal with which the C library cancels a thread must find it on its own kernel thread. The
// thread is never released, since it may take any time to reach a cancellation point.
int pthread_cancel(pthread_t thread) {
  returnToKernelThread(Departure::kProcess);
  holdThread(thread, Departure::kProcess);
  const int result = WEFT_NEXT(pthread_cancel)(thread);
  // A new thread may have become a Worker only just now. One that is later still finds that it has
  // been cancelled when it first waits.
  holdThread(thread, Departure::kProcess);
  return result;
}

int pthread_join(pthread_t thread, void** result) {
  if (createsOwnThreads() && joinSpareThread(thread)) return 0;
  returnToKernelThread(Departure::kWait);
  return WEFT_NEXT(pthread_join)(thread, result);
}

// The C library's own would not come through pthread_create() above. Its thrd_t is a pthread_t, and
// thrd_join() takes the number out of the pointer that the thread ends with.
int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  using Start = std::pair<thrd_start_t, void*>;
  const auto run = [](void* given) {
    const Start start = *std::unique_ptr<Start>(static_cast<Start*>(given));
    return reinterpret_cast<void*>(static_cast<std::intptr_t>(start.first(start.second)));
  };
  auto* const start = new (std::nothrow) Start{function, argument};
  if (start == nullptr) return thrd_nomem;
  const int error = pthread_create(thread, nullptr, run, start);
  if (error == 0) return thrd_success;
  delete start;
  return error == ENOMEM ? thrd_nomem : thrd_error;
}

}  // extern "C"
#pragma GCC visibility pop
