#include "poller.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "waiting.h"

namespace weft::detail {

Poller::Poller()
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      interrupts_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!epoll_ || !interrupts_) {
    support::throwErrno("cannot open the runtime's two descriptors; check ulimit -n");
  }
  epoll_.moveOutOfTheWay();
  interrupts_.moveOutOfTheWay();
}

bool Poller::watch(int fd, Thread& thread) {
  // Counted first, so that a core that is woken by the descriptor also polls it.
  watches_.fetch_add(1);
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = &thread}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return true;
  watches_.fetch_sub(1);
  return false;
}

void Poller::unwatch(int fd) {
  rawSyscall(SYS_epoll_ctl, epoll_.get(), EPOLL_CTL_DEL, fd);
  watches_.fetch_sub(1);
}

void Poller::poll() {
  // Fewer than a core has slots, so that one poll does not overflow into the backlog.
  std::array<epoll_event, 32> events;
  const long count = rawSyscall(SYS_epoll_pwait, epoll_.get(),
                                reinterpret_cast<long>(events.data()), events.size());
  for (long index = 0; index < count; ++index) {
    wake(*static_cast<Thread*>(events[index].data.ptr), [](Word word) {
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
