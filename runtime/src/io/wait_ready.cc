// weft::waitReady(). The runtime never arms a descriptor that it does not own, because the owner
// may close it at any time, and its number then be another's. It arms a *stand-in* of its own,
// which has an edge whenever one of the caller's descriptors may have become ready.

#include <fcntl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <new>

#include "io/io_waits.h"
#include "os/stop_edges.h"
#include "sched/dispatcher.h"
#include "support/file_descriptor.h"
#include "weft/io.h"
#include "weft/thread.h"

namespace weft {
namespace {

using detail::IoState;
using support::FileDescriptor;

// For how many passes of its core, and for how long, a thread lets others go first.
constexpr int kMostYields = 4;
constexpr std::chrono::microseconds kLongestYielding(50);

constexpr std::chrono::microseconds kShortestPause(50);
constexpr std::chrono::microseconds kLongestPause(20'000);

std::error_code lastError() { return {errno, std::system_category()}; }

// The C library's poll() may have been replaced by one that calls waitReady().
IoResult<std::size_t> pollNow(std::span<pollfd> descriptors) {
  for (;;) {
    timespec noWait{};
    const long count =
        support::rawSyscall(SYS_ppoll, reinterpret_cast<long>(descriptors.data()),
                            static_cast<long>(descriptors.size()), reinterpret_cast<long>(&noWait));
    if (count >= 0) return {static_cast<std::size_t>(count)};
    if (count != -EINTR) return {0, {static_cast<int>(-count), std::system_category()}};
  }
}

// Lets the core's other runnable threads have their turns, and returns false if there are none. A
// nearby server has often answered by then, and another look costs far less than a stand-in.
bool letOthersGoFirst() {
  const Deadline end = kLongestYielding;
  int yields = 0;
  for (; yields < kMostYields && !end.hasPassed(); ++yields) {
    detail::Dispatcher* const core = detail::Dispatcher::current();
    if (core == nullptr ||
        core->slots().state().count() - std::popcount(core->slots().waiting()) <= 1)
      break;
    yield();
  }
  return yields != 0;
}

// Whether the back ends report all that is asked for, so that a duplicate can be the stand-in.
bool isPlain(std::span<const pollfd> descriptors) {
  if (descriptors.size() != 1 || descriptors[0].fd < 0) return false;
  const auto events = static_cast<std::uint16_t>(descriptors[0].events);
  return (events & (POLLIN | POLLOUT)) != 0 &&
         (events & ~(IoState::kEvents | IoState::kEndEvents)) == 0;
}

// An epoll set of the descriptors, which is readable when one of them is ready.
IoResult<FileDescriptor> gather(std::span<const pollfd> descriptors) {
  // poll() accepts a descriptor twice, and epoll does not.
  std::map<int, std::uint32_t> wanted;
  for (const pollfd& one : descriptors) {
    if (one.fd >= 0) wanted[one.fd] |= static_cast<std::uint16_t>(one.events);
  }
  FileDescriptor set(::epoll_create1(EPOLL_CLOEXEC));
  if (!set) return {{}, lastError()};
  for (const auto& [fd, events] : wanted) {
    epoll_event event{.events = events};
    // EPERM is for a file whose readiness never changes.
    if (::epoll_ctl(set.get(), EPOLL_CTL_ADD, fd, &event) != 0 && errno != EPERM) {
      return {{}, lastError()};
    }
  }
  return {std::move(set)};
}

IoResult<FileDescriptor> duplicate(int fd) {
  FileDescriptor copy(::fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy) return {{}, lastError()};
  return {std::move(copy)};
}

IoResult<std::size_t> waitThroughStandIn(std::span<pollfd> descriptors, Deadline deadline,
                                         const std::stop_token& stop) {
  const bool plain = isPlain(descriptors);
  const auto standIn = plain ? duplicate(descriptors[0].fd) : gather(descriptors);
  if (!standIn) return {0, standIn.error};
  const std::unique_ptr<IoState, decltype([](IoState* state) { detail::returnIoState(*state); })>
      state(&detail::takeIoState(standIn.value.get(), IoState::Kind::kOther));
  const bool wantsRoom = plain && (descriptors[0].events & POLLOUT) != 0;
  const auto awaited = wantsRoom ? detail::Awaited::kRoom : detail::Awaited::kInput;

  // Arming reports an edge if a descriptor has become ready since the caller looked.
  for (std::uint64_t seen = state->edges.load(std::memory_order_acquire);;) {
    if (const auto error = awaitEdge(*state, awaited, seen, deadline, stop)) return {0, error};
    seen = state->edges.load(std::memory_order_acquire);
    if (const auto ready = pollNow(descriptors); ready.value != 0 || ready.error) return ready;
  }
}

// For when there is no stand-in. The process may be out of descriptors, and Linux lets only 500
// nested epoll sets lead to one file.
IoResult<std::size_t> pollBetweenSleeps(std::span<pollfd> descriptors, Deadline deadline,
                                        const std::stop_token& stop) {
  for (auto pause = kShortestPause;; pause = std::min(2 * pause, kLongestPause)) {
    const Deadline until = std::min(Deadline(pause).time(), deadline.time());
    if (!sleep(until, stop)) return {0, std::make_error_code(std::errc::operation_canceled)};
    if (const auto ready = pollNow(descriptors); ready.value != 0 || ready.error) return ready;
    if (deadline.hasPassed()) return {0, std::make_error_code(std::errc::timed_out)};
  }
}

}  // namespace

IoResult<std::size_t> waitReady(std::span<pollfd> descriptors, Deadline deadline,
                                const std::stop_token& stop) try {
  if (detail::isStopped(stop)) {
    for (pollfd& one : descriptors) one.revents = 0;
    return {0, std::make_error_code(std::errc::operation_canceled)};
  }
  if (const auto ready = pollNow(descriptors); ready.value != 0 || ready.error) return ready;
  if (deadline.hasPassed()) return {0, std::make_error_code(std::errc::timed_out)};
  if (std::ranges::all_of(descriptors, [](const pollfd& one) { return one.fd < 0; })) {
    const bool isDue = sleep(deadline, stop);
    return {0, std::make_error_code(isDue ? std::errc::timed_out : std::errc::operation_canceled)};
  }
  if (letOthersGoFirst()) {
    if (const auto ready = pollNow(descriptors); ready.value != 0 || ready.error) return ready;
  }
  const auto result = waitThroughStandIn(descriptors, deadline, stop);
  const bool isOver = !result.error || result.error == std::errc::timed_out ||
                      result.error == std::errc::operation_canceled;
  // This also finds a descriptor that has been closed since the first look, as POLLNVAL.
  return isOver ? result : pollBetweenSleeps(descriptors, deadline, stop);
} catch (const std::bad_alloc&) {
  return {0, {ENOMEM, std::system_category()}};
}

}  // namespace weft
