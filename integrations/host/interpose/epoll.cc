// Waiting in epoll, which moves a server's thread to a core.

#include <pthread.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "host/interpose/wrapping.h"
#include "host/supervise/hosting_state.h"
#include "host/worker/workers.h"

namespace {

using namespace weft::host;
using namespace std::chrono;
using weft::Deadline;

// While a runtime is starting, a worker on its own kernel thread looks this often for the gate.
constexpr milliseconds kSlice(10);

// A negative timeout stands for none, here and in `waitInKernel`, which calls the C library.
template <typename WaitInKernel>
int waitAsWorker(int epoll, epoll_event* events, int capacity, nanoseconds timeout,
                 WaitInKernel waitInKernel) {
  Worker* const worker = Worker::current();
  if (worker == nullptr) return waitInKernel(timeout);
  Workers& workers = Workers::all();
  if (!worker->isOnCore()) {
    // A thread that only ever polls is not worth adopting.
    if (timeout.count() == 0 || !worker->mayBeAdopted() || !mayBeginHosting())
      return waitInKernel(timeout);
    if (worker->noteWait()) {
      const int error = errno;
      beginHosting();
      errno = error;
    }
    if (!workers.isOpeningSoon() && !workers.isGateOpen()) return waitInKernel(timeout);
  }

  ::pthread_testcancel();
  const Deadline deadline = timeout.count() < 0 ? Deadline() : timeout;
  for (;;) {
    const bool wasOpeningSoon = workers.isOpeningSoon();
    if (const auto count = worker->wait(epoll, events, capacity, deadline)) return *count;
    const nanoseconds left =
        deadline.isNever() ? -1ns : std::max(deadline.time() - Deadline::Clock::now(), 0ns);
    const bool triesAgain = wasOpeningSoon || workers.isOpeningSoon();
    if (!triesAgain || (left >= 0ns && left <= kSlice)) return waitInKernel(left);
    if (const int count = waitInKernel(kSlice); count != 0) return count;
  }
}

int toMilliseconds(nanoseconds timeout) {
  return timeout.count() < 0 ? -1 : static_cast<int>(ceil<milliseconds>(timeout).count());
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int epoll_wait(int epoll, epoll_event* events, int capacity, int timeout) {
  const auto next = WEFT_NEXT(epoll_wait);
  return waitAsWorker(epoll, events, capacity, milliseconds(timeout), [=](nanoseconds left) {
    return next(epoll, events, capacity, toMilliseconds(left));
  });
}

int epoll_pwait(int epoll, epoll_event* events, int capacity, int timeout, const sigset_t* mask) {
  const auto next = WEFT_NEXT(epoll_pwait);
  const auto waitInKernel = [=](nanoseconds left) {
    return next(epoll, events, capacity, toMilliseconds(left), mask);
  };
  if (mask == nullptr) {
    return waitAsWorker(epoll, events, capacity, milliseconds(timeout), waitInKernel);
  }
  returnToKernelThread(Departure::kSignal);
  return waitInKernel(milliseconds(timeout));
}

#if __GLIBC_PREREQ(2, 35)
int epoll_pwait2(int epoll, epoll_event* events, int capacity, const timespec* timeout,
                 const sigset_t* mask) {
  const auto next = WEFT_NEXT(epoll_pwait2);
  // The kernel deals with a timeout that is invalid, or too long to count in nanoseconds.
  const bool ordinary = timeout == nullptr ||
                        (timeout->tv_sec >= 0 && timeout->tv_sec < seconds(years(100)).count() &&
                         timeout->tv_nsec >= 0 && timeout->tv_nsec < std::nano::den);
  if (mask != nullptr || !ordinary) {
    returnToKernelThread(Departure::kSignal);
    return next(epoll, events, capacity, timeout, mask);
  }
  const auto length =
      timeout != nullptr ? seconds(timeout->tv_sec) + nanoseconds(timeout->tv_nsec) : -1ns;
  return waitAsWorker(epoll, events, capacity, length, [=](nanoseconds left) {
    const timespec time = weft::support::toTimespec(left);
    return next(epoll, events, capacity, left.count() < 0 ? nullptr : &time, nullptr);
  });
}
#endif

}  // extern "C"
#pragma GCC visibility pop
