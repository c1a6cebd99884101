#include "clients/waiting.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <new>

#include "clients/caller.h"
#include "originals/originals.h"
#include "weft/io.h"
#include "weft/thread.h"

namespace weft::clients {
namespace {

using namespace std::chrono_literals;

constexpr long kNanosecondsPerSecond = 1'000'000'000;

// How often a thread that waits in the kernel looks at its stop token.
constexpr auto kStopInterval = 5ms;

Deadline earlier(Deadline one, Deadline other) { return std::min(one.time(), other.time()); }

// These two return 0 at the deadline and at a stop.
long waitInKernel(std::span<pollfd> descriptors, Deadline deadline, const std::stop_token& stop) {
  long ready = 0;
  do {
    const Deadline end = stop.stop_possible() ? earlier(deadline, kStopInterval) : deadline;
    const timespec left = timeUntil(end);
    ready = outcome(WEFT_NEXT(ppoll)(descriptors.data(), descriptors.size(),
                                     end.isNever() ? nullptr : &left, nullptr));
    if (ready == -EINTR) ready = 0;
  } while (ready == 0 && !deadline.hasPassed() && !stop.stop_requested());
  return ready;
}

long park(std::span<pollfd> descriptors, Deadline deadline, const std::stop_token& stop) {
  try {
    const auto [ready, error] = waitReady(descriptors, deadline, stop);
    if (!error) return static_cast<long>(ready);
    if (error == std::errc::timed_out || error == std::errc::operation_canceled) return 0;
  } catch (const std::bad_alloc&) {
    // The kernel can wait without our memory.
  }
  // Parking takes memory. The original call would not fail for lack of that.
  return waitInKernel(descriptors, deadline, stop);
}

}  // namespace

long checkLimit() {
  const WaitLimit* const limit = currentLimit();
  if (limit == nullptr) return 0;
  if (limit->stopToken().stop_requested()) {
    // A wait that is cancelled returns at once, and tells a program's ThreadSanitizer of the stop.
    std::ignore = waitReady({}, {}, limit->stopToken());
    return -ECANCELED;
  }
  return limit->deadline().hasPassed() ? -ETIMEDOUT : 0;
}

long awaitEvents(std::span<pollfd> descriptors, Deadline timeout) {
  const bool parks = mayPark();
  if (const long failure = checkLimit()) {
    // A library that keeps trying must not keep the core too.
    if (parks) yield();
    return failure;
  }
  if (parks && (isTurnOver() || timeout.hasPassed())) yield();

  const WaitLimit* const limit = currentLimit();
  const std::stop_token never;
  const std::stop_token& stop = limit != nullptr ? limit->stopToken() : never;
  const Deadline deadline = limit != nullptr ? earlier(timeout, limit->deadline()) : timeout;
  const long ready =
      parks ? park(descriptors, deadline, stop) : waitInKernel(descriptors, deadline, stop);
  if (ready != 0) return ready;
  for (pollfd& descriptor : descriptors) descriptor.revents = 0;
  return deadline.time() == timeout.time() && timeout.hasPassed() ? 0 : checkLimit();
}

long awaitEvent(int fd, short event, Deadline timeout) {
  pollfd descriptor{fd, event, 0};
  return awaitEvents({&descriptor, 1}, timeout);
}

long pauseBeforeRetry(Deadline timeout) {
  return timeout.hasPassed() ? -EAGAIN : awaitEvents({}, earlier(timeout, 500us));
}

bool isBlocking(int fd) {
  const int flags = ::fcntl(fd, F_GETFL);
  return flags >= 0 && (flags & O_NONBLOCK) == 0;
}

Deadline socketTimeout(int fd, int option) {
  timeval time{};
  socklen_t size = sizeof time;
  if (::getsockopt(fd, SOL_SOCKET, option, &time, &size) != 0 || !timerisset(&time)) return {};
  return after({time.tv_sec, time.tv_usec * 1000});
}

bool isValid(const timespec& time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < kNanosecondsPerSecond;
}

Deadline after(const timespec& time) {
  const std::chrono::seconds seconds(time.tv_sec);
  if (seconds > std::chrono::years(100)) return {};
  return seconds + std::chrono::nanoseconds(time.tv_nsec);
}

timespec timeUntil(Deadline deadline) {
  const long left = std::max((deadline.time() - Deadline::Clock::now()) / 1ns, 0L);
  return {left / kNanosecondsPerSecond, left % kNanosecondsPerSecond};
}

}  // namespace weft::clients
