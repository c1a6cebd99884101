// Waiting in epoll, which moves a server's thread to a core.

#include <sys/epoll.h>

#include <chrono>
#include <optional>

#include "host/interpose/wrapping.h"

namespace {

using weft::host::returnToKernelThread;
using weft::host::Worker;

// Returns nothing, with the thread on its own kernel thread, if the C library must answer instead.
// A negative timeout stands for none.
std::optional<int> waitAsUserThread(int epoll, epoll_event* events, int capacity,
                                    std::chrono::nanoseconds timeout) {
  Worker* const worker = Worker::current();
  // A thread that only ever polls is not worth adopting.
  if (worker == nullptr || (timeout.count() == 0 && Worker::onCore() == nullptr))
    return std::nullopt;
  return worker->wait(epoll, events, capacity, timeout.count() < 0 ? weft::Deadline() : timeout);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int epoll_wait(int epoll, epoll_event* events, int capacity, int timeout) {
  const auto count = waitAsUserThread(epoll, events, capacity, std::chrono::milliseconds(timeout));
  return count ? *count : WEFT_NEXT(epoll_wait)(epoll, events, capacity, timeout);
}

int epoll_pwait(int epoll, epoll_event* events, int capacity, int timeout, const sigset_t* mask) {
  if (mask == nullptr) return epoll_wait(epoll, events, capacity, timeout);
  returnToKernelThread();
  return WEFT_NEXT(epoll_pwait)(epoll, events, capacity, timeout, mask);
}

#if __GLIBC_PREREQ(2, 35)
int epoll_pwait2(int epoll, epoll_event* events, int capacity, const timespec* timeout,
                 const sigset_t* mask) {
  using namespace std::chrono;
  // The kernel deals with a timeout that is invalid, or too long to count in nanoseconds.
  const bool ordinary = timeout == nullptr ||
                        (timeout->tv_sec >= 0 && timeout->tv_sec < seconds(years(100)).count() &&
                         timeout->tv_nsec >= 0 && timeout->tv_nsec < std::nano::den);
  if (mask == nullptr && ordinary) {
    const auto length =
        timeout != nullptr ? seconds(timeout->tv_sec) + nanoseconds(timeout->tv_nsec) : -1ns;
    if (const auto count = waitAsUserThread(epoll, events, capacity, length)) return *count;
  }
  returnToKernelThread();
  return WEFT_NEXT(epoll_pwait2)(epoll, events, capacity, timeout, mask);
}
#endif

}  // extern "C"
#pragma GCC visibility pop
