// Waiting for any of several descriptors. A call with a signal mask is left alone, since a mask
// belongs to a kernel thread; so is one that only looks, with a timeout of zero.

#include <sys/epoll.h>
#include <sys/select.h>

#include <array>
#include <cstring>
#include <new>
#include <vector>

#include "clients/wrapping.h"

namespace weft::clients {

const char kPolling = 0;

namespace {

Deadline afterMilliseconds(int timeout) {
  return timeout < 0 ? Deadline() : std::chrono::milliseconds(timeout);
}

Deadline afterOrNever(const timespec* timeout) {
  return timeout != nullptr ? after(*timeout) : Deadline();
}

bool waitsFor(const timespec* timeout) {
  return timeout == nullptr ||
         (isValid(*timeout) && (timeout->tv_sec != 0 || timeout->tv_nsec != 0));
}

// The sets of select(): for reading, writing and exceptions. Each may be null.
using Sets = std::array<fd_set*, 3>;

// A set may be longer or shorter than an fd_set, so these go by its words.
bool isIn(const fd_set* set, int fd) {
  return set != nullptr &&
         (reinterpret_cast<const unsigned long*>(set)[fd / NFDBITS] >> fd % NFDBITS & 1) != 0;
}

void add(fd_set* set, int fd) {
  reinterpret_cast<unsigned long*>(set)[fd / NFDBITS] |= 1UL << fd % NFDBITS;
}

// The events that ask for each set, and those that the kernel's select() counts for it.
constexpr std::array<short, 3> kAsked{POLLIN, POLLOUT, POLLPRI};
constexpr std::array<short, 3> kCounted{POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};

bool counts(const pollfd& descriptor, std::size_t set) {
  return (descriptor.events & kAsked[set]) != 0 && (descriptor.revents & kCounted[set]) != 0;
}

// Leaves the ready descriptors in the sets, and returns their number.
long report(std::span<const pollfd> descriptors, int end, const Sets& sets) {
  long ready = 0;
  for (std::size_t set = 0; set < sets.size(); ++set) {
    if (sets[set] == nullptr) continue;
    std::memset(sets[set], 0, (std::size_t{0} + end + NFDBITS - 1) / NFDBITS * sizeof(long));
    for (const pollfd& descriptor : descriptors) {
      if (!counts(descriptor, set)) continue;
      add(sets[set], descriptor.fd);
      ++ready;
    }
  }
  return ready;
}

long awaitSets(int end, const Sets& sets, Deadline timeout) try {
  std::vector<pollfd> descriptors;
  for (int fd = 0; fd < end; ++fd) {
    int events = 0;
    for (std::size_t set = 0; set < sets.size(); ++set) {
      if (isIn(sets[set], fd)) events |= kAsked[set];
    }
    if (events != 0) descriptors.push_back({fd, static_cast<short>(events), 0});
  }
  for (;;) {
    const long ready = awaitEvents(descriptors, timeout);
    if (ready < 0) return ready;
    bool isOver = ready == 0;
    for (pollfd& descriptor : descriptors) {
      if ((descriptor.revents & POLLNVAL) != 0) return -EBADF;
      if (counts(descriptor, 0) || counts(descriptor, 1) || counts(descriptor, 2)) {
        isOver = true;
      } else if (descriptor.revents != 0) {
        // poll() reports a hang-up unasked, and would go on doing so.
        descriptor.fd = -1;
      }
    }
    if (isOver) return report(descriptors, end, sets);
  }
} catch (const std::bad_alloc&) {
  return -ENOMEM;
}

long awaitEpoll(int epoll, epoll_event* events, int room, Deadline timeout) {
  for (;;) {
    const long taken = outcome(WEFT_NEXT(epoll_wait)(epoll, events, room, 0));
    if (taken != 0) return taken;
    const long ready = awaitEvent(epoll, POLLIN, timeout);
    if (ready <= 0) return ready;
  }
}

}  // namespace

WEFT_WRAPPER int poll(pollfd* descriptors, nfds_t count, int timeout) {
  if (timeout == 0 || !isCallerServed()) return WEFT_NEXT(poll)(descriptors, count, timeout);
  return static_cast<int>(serveCall([&] {
    return awaitEvents({descriptors, count}, afterMilliseconds(timeout));
  }));
}

WEFT_WRAPPER int ppoll(pollfd* descriptors, nfds_t count, const timespec* timeout,
                       const sigset_t* mask) {
  if (mask != nullptr || !isCallerServed() || !waitsFor(timeout)) {
    return WEFT_NEXT(ppoll)(descriptors, count, timeout, mask);
  }
  return static_cast<int>(serveCall([&] {
    return awaitEvents({descriptors, count}, afterOrNever(timeout));
  }));
}

WEFT_WRAPPER int select(int end, fd_set* in, fd_set* out, fd_set* exceptional, timeval* timeout) {
  const bool waits = timeout == nullptr || (timeout->tv_sec >= 0 && timeout->tv_usec >= 0 &&
                                            (timeout->tv_sec != 0 || timeout->tv_usec != 0));
  if (end < 0 || !waits || !isCallerServed()) {
    return WEFT_NEXT(select)(end, in, out, exceptional, timeout);
  }
  Deadline deadline;
  if (timeout != nullptr) {
    // Linux takes any number of microseconds.
    deadline = std::chrono::duration<long double>(timeout->tv_sec + timeout->tv_usec / 1e6L);
  }
  const long ready = serveCall([&] { return awaitSets(end, {in, out, exceptional}, deadline); });
  if (timeout != nullptr && !deadline.isNever()) {
    const timespec left = timeUntil(deadline);
    *timeout = {left.tv_sec, left.tv_nsec / 1000};
  }
  return static_cast<int>(ready);
}

WEFT_WRAPPER int pselect(int end, fd_set* in, fd_set* out, fd_set* exceptional,
                         const timespec* timeout, const sigset_t* mask) {
  if (end < 0 || mask != nullptr || !isCallerServed() || !waitsFor(timeout)) {
    return WEFT_NEXT(pselect)(end, in, out, exceptional, timeout, mask);
  }
  return static_cast<int>(serveCall([&] {
    return awaitSets(end, {in, out, exceptional}, afterOrNever(timeout));
  }));
}

WEFT_WRAPPER int epoll_wait(int epoll, epoll_event* events, int room, int timeout) {
  if (timeout == 0 || !isCallerServed()) return WEFT_NEXT(epoll_wait)(epoll, events, room, timeout);
  return static_cast<int>(
      serveCall([&] { return awaitEpoll(epoll, events, room, afterMilliseconds(timeout)); }));
}

WEFT_WRAPPER int epoll_pwait(int epoll, epoll_event* events, int room, int timeout,
                             const sigset_t* mask) {
  if (mask != nullptr || timeout == 0 || !isCallerServed()) {
    return WEFT_NEXT(epoll_pwait)(epoll, events, room, timeout, mask);
  }
  return epoll_wait(epoll, events, room, timeout);
}

// Code that is built with _FORTIFY_SOURCE calls these two.

WEFT_WRAPPER int __poll_chk(pollfd* descriptors, nfds_t count, int timeout, size_t room) {
  if (room / sizeof *descriptors < count) __chk_fail();
  return poll(descriptors, count, timeout);
}

WEFT_WRAPPER int __ppoll_chk(pollfd* descriptors, nfds_t count, const timespec* timeout,
                             const sigset_t* mask, size_t room) {
  if (room / sizeof *descriptors < count) __chk_fail();
  return ppoll(descriptors, count, timeout, mask);
}

}  // namespace weft::clients
