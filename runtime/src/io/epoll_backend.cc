#include "io/epoll_backend.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "sched/waiting.h"
#include "support/error.h"

namespace weft::detail {
namespace {

// Added to the address of an IoState, to tell it from a Thread's.
constexpr std::uint64_t kIsIoState = 1;

}  // namespace

EpollBackend::EpollBackend()
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      interrupts_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!epoll_ || !interrupts_) {
    support::throwErrno("cannot open the runtime's two descriptors; check ulimit -n");
  }
  epoll_.moveOutOfTheWay();
  interrupts_.moveOutOfTheWay();
}

int EpollBackend::add(int fd, std::uint32_t events, std::uint64_t token) {
  // Counted first, so that a core that is woken by the descriptor also polls it.
  descriptors_.fetch_add(1);
  epoll_event event{.events = events | EPOLLET, .data = {.u64 = token}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return 0;
  descriptors_.fetch_sub(1);
  return errno;
}

bool EpollBackend::watch(int fd, Thread& thread) {
  return add(fd, EPOLLIN, reinterpret_cast<std::uintptr_t>(&thread)) == 0;
}

std::error_code EpollBackend::arm(IoState& state) {
  const auto token = reinterpret_cast<std::uintptr_t>(&state) + kIsIoState;
  if (const int error = add(state.fd, IoState::kEvents, token)) {
    return {error, std::system_category()};
  }
  state.armedIn.store(this, std::memory_order_release);
  return {};
}

void EpollBackend::disarm(IoState& state) {
  state.armedIn.store(nullptr, std::memory_order_relaxed);
  unwatch(state.fd);
}

void EpollBackend::unwatch(int fd) {
  rawSyscall(SYS_epoll_ctl, epoll_.get(), EPOLL_CTL_DEL, fd);
  descriptors_.fetch_sub(1);
}

void EpollBackend::poll(unsigned /*moveEvery*/) {
  std::array<epoll_event, kBatch> events;
  const long count = rawSyscall(SYS_epoll_pwait, epoll_.get(),
                                reinterpret_cast<long>(events.data()), events.size());
  // The kernel has ordered this after add() already, but a sanitizer cannot know.
  (void)descriptors_.load(std::memory_order_acquire);
  for (long index = 0; index < count; ++index) prefetchForWrite(events[index].data.ptr);
  for (long index = 0; index < count; ++index) {
    const std::uint64_t token = events[index].data.u64;
    if ((token & kIsIoState) != 0) {
      reinterpret_cast<IoState*>(token - kIsIoState)->reportEdge(events[index].events);
      continue;
    }
    wake(*reinterpret_cast<Thread*>(token), [](Word word) {
      return (word & kLive) != 0 ? std::optional(word | kReady) : std::nullopt;
    });
  }
}

void EpollBackend::sleep(Time deadline, bool /*watchesSharedSet*/) {
  std::array<pollfd, 2> fds{{{interrupts_.get(), POLLIN, 0}, {epoll_.get(), POLLIN, 0}}};
  const timespec timeout = toTimespec(std::max(deadline - Clock::now(), Nanoseconds{}));
  ::ppoll(fds.data(), fds.size(), deadline == kNever ? nullptr : &timeout, nullptr);
  eventfd_t count = 0;
  if (fds[0].revents != 0) ::eventfd_read(interrupts_.get(), &count);
  // A closed descriptor stays in the set while a copy is open, and nobody else would take its edge.
  if (fds[1].revents != 0 && !hasDescriptors()) poll();
}

void EpollBackend::interrupt() {
  const eventfd_t one = 1;
  rawSyscall(SYS_write, interrupts_.get(), reinterpret_cast<long>(&one), sizeof one);
}

}  // namespace weft::detail
