#include "io/poller.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "sched/waiting.h"
#include "support/error.h"

namespace weft::detail {
namespace {

std::atomic<std::uint32_t> lastSerial{0};

// Added to the address of an IoState, to tell it from a Thread's.
constexpr std::uint64_t kIsIoState = 1;

}  // namespace

Poller::Poller()
    : serial_(++lastSerial),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      interrupts_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!epoll_ || !interrupts_) {
    support::throwErrno("cannot open the runtime's two descriptors; check ulimit -n");
  }
  epoll_.moveOutOfTheWay();
  interrupts_.moveOutOfTheWay();
}

int Poller::add(int fd, std::uint32_t events, std::uint64_t watcher) {
  // Counted first, so that a core that is woken by the descriptor also polls it.
  watches_.fetch_add(1);
  epoll_event event{.events = events | EPOLLET, .data = {.u64 = watcher}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return 0;
  watches_.fetch_sub(1);
  return errno;
}

bool Poller::watch(int fd, Thread& thread) {
  return add(fd, EPOLLIN, reinterpret_cast<std::uintptr_t>(&thread)) == 0;
}

int Poller::watch(IoState& state) {
  return add(state.fd, IoState::kEvents, reinterpret_cast<std::uintptr_t>(&state) + kIsIoState);
}

void Poller::unwatch(int fd) {
  rawSyscall(SYS_epoll_ctl, epoll_.get(), EPOLL_CTL_DEL, fd);
  watches_.fetch_sub(1);
}

void Poller::poll() {
  std::array<epoll_event, kBatch> events;
  const long count = rawSyscall(SYS_epoll_pwait, epoll_.get(),
                                reinterpret_cast<long>(events.data()), events.size());
  // The kernel has ordered this after add() already, but a sanitizer cannot know.
  (void)watches_.load(std::memory_order_acquire);
  for (long index = 0; index < count; ++index) prefetchForWrite(events[index].data.ptr);
  for (long index = 0; index < count; ++index) {
    const std::uint64_t watcher = events[index].data.u64;
    if ((watcher & kIsIoState) != 0) {
      reinterpret_cast<IoState*>(watcher - kIsIoState)->reportEdge(events[index].events);
      continue;
    }
    wake(*reinterpret_cast<Thread*>(watcher), [](Word word) {
      return (word & kLive) != 0 ? std::optional(word | kReady) : std::nullopt;
    });
  }
}

void Poller::sleep(Time deadline) {
  std::array<pollfd, 2> fds{{{interrupts_.get(), POLLIN, 0}, {epoll_.get(), POLLIN, 0}}};
  const timespec timeout = toTimespec(std::max(deadline - Clock::now(), Nanoseconds{}));
  ::ppoll(fds.data(), fds.size(), deadline == kNever ? nullptr : &timeout, nullptr);
  eventfd_t count = 0;
  if (fds[0].revents != 0) ::eventfd_read(interrupts_.get(), &count);
  // A closed descriptor stays in the set while a copy is open, and nobody else would take its edge.
  if (fds[1].revents != 0 && !isWatching()) poll();
}

void Poller::interrupt() {
  const eventfd_t one = 1;
  rawSyscall(SYS_write, interrupts_.get(), reinterpret_cast<long>(&one), sizeof one);
}

}  // namespace weft::detail
