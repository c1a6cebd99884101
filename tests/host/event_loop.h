// The parts of a test that is itself a hosted epoll server.
#pragma once

#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "support/file_descriptor.h"
#include "support/raw_syscall.h"

namespace weft::test {

// An event loop with one event.
class Loop {
 public:
  Loop() {
    epoll_event event{.events = EPOLLIN};
    EXPECT_EQ(::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, bell_.get(), &event), 0);
  }

  void ring() { ::eventfd_write(bell_.get(), 1); }

  // Leaves the event pending.
  int peek(int timeoutMs) {
    epoll_event event;
    return ::epoll_wait(epoll.get(), &event, 1, timeoutMs);
  }

  void await() {
    for (eventfd_t count = 0; ::eventfd_read(bell_.get(), &count) != 0;) peek(-1);
  }

  // One turn, after which a worker is a user thread.
  void turn() {
    ring();
    EXPECT_EQ(peek(-1), 1);
    await();
  }

  const support::FileDescriptor epoll{::epoll_create1(EPOLL_CLOEXEC)};

 private:
  const support::FileDescriptor bell_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)};
};

inline thread_local pid_t ownKernelThread = 0;

// The host library wraps gettid().
inline pid_t kernelThread() { return static_cast<pid_t>(support::rawSyscall(SYS_gettid, 0, 0, 0)); }

inline bool isOnCore() { return kernelThread() != ownKernelThread; }

template <typename Function>
std::jthread startWorker(Function function) {
  return std::jthread([function] {
    ownKernelThread = ::gettid();
    function();
  });
}

// The host library reads its settings before main(), so these are set earlier still. ctest runs
// each case in a process of its own, once as it is and once with WEFT_MIN_CORES=1. That tests both
// ways of idling: the shared core sleeps, and a granted one polls.
inline const bool kHasSettings = [] {
  ::setenv("WEFT_SOCKET", "none", 1);
  ::setenv("WEFT_MODE", "dedicated", 1);
  ::setenv("WEFT_MIN_CORES", "0", 0);
  ::setenv("WEFT_MAX_CORES", std::getenv("WEFT_MIN_CORES"), 0);
  return true;
}();

}  // namespace weft::test
