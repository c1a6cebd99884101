#pragma once

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

#include "daemon/decide/clock.h"
#include "support/error.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// The event loop's level-triggered epoll set. Closing a descriptor takes it out of the set. The
// service owns it, and only the main thread calls it.
class Poller {
 public:
  Poller() : epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
    if (!epoll_) support::throwErrno("cannot create an epoll set");
  }

  void add(int fd, std::uint64_t token) { control(EPOLL_CTL_ADD, fd, EPOLLIN, token); }
  // While paused, a descriptor is reported only if its other end closes.
  void pause(int fd, std::uint64_t token) { control(EPOLL_CTL_MOD, fd, EPOLLRDHUP, token); }
  void resume(int fd, std::uint64_t token) { control(EPOLL_CTL_MOD, fd, EPOLLIN, token); }

  // Returns the ready descriptors, or none at `deadline`. Until `spinUntil` it polls instead of
  // sleeping.
  std::span<const epoll_event> wait(TimePoint deadline, TimePoint spinUntil) {
    while (Clock::now() < std::min(spinUntil, deadline)) {
      if (const auto events = collect(0); !events.empty()) return events;
    }
    int timeoutMs = -1;
    if (deadline != kNever) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      timeoutMs = static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, 3'600'000));
    }
    return collect(timeoutMs);
  }

 private:
  static constexpr int kBatch = 64;

  std::span<const epoll_event> collect(int timeoutMs) {
    const int ready = ::epoll_wait(epoll_.get(), events_.data(), kBatch, timeoutMs);
    WEFT_CHECK(ready >= 0 || errno == EINTR, "epoll_wait failed");
    return std::span(events_).first(std::max(ready, 0));
  }

  void control(int operation, int fd, std::uint32_t events, std::uint64_t token) {
    epoll_event event{.events = events, .data = {.u64 = token}};
    if (::epoll_ctl(epoll_.get(), operation, fd, &event) != 0) support::throwErrno("cannot poll");
  }

  support::FileDescriptor epoll_;
  std::array<epoll_event, kBatch> events_{};
};

}  // namespace weft::arbiter
