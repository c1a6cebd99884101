#include "io/epoll_backend.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <span>

#include "sched/waiting.h"
#include "support/error.h"

namespace weft::detail {
namespace {

// Added to the address of an IoState, to tell it from a Thread's.
constexpr std::uint64_t kIsIoState = 1;
// These stand in place of an address.
constexpr std::uint64_t kInterruptToken = 2;
constexpr std::uint64_t kTimerToken = 4;
constexpr std::uint64_t kIgnoredToken = 6;

// A timer that would fire sooner than this, and before the deadline, is set anew. That is cheaper
// than a needless wake-up.
constexpr std::chrono::milliseconds kTimerMargin(1);

// These came with Linux 6.9, and so are missing from older headers.
struct BusyPollSettings {
  std::uint32_t microseconds = 0;
  std::uint32_t unused = 0;
};
constexpr long kSetBusyPolling = _IOW(0x8A, 1, BusyPollSettings);
constexpr long kGetBusyPolling = _IOR(0x8A, 2, BusyPollSettings);

}  // namespace

EpollBackend::EpollBackend()
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      interrupts_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      timer_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  if (!epoll_ || !interrupts_ || !timer_) {
    support::throwErrno("cannot open the runtime's three descriptors; check ulimit -n");
  }
  for (auto* descriptor : {&epoll_, &interrupts_, &timer_}) descriptor->moveOutOfTheWay();
  // An interrupt is level-triggered, so that a core that polls cannot take it from the watcher.
  epoll_event interrupt{.events = EPOLLIN, .data = {.u64 = kInterruptToken}};
  epoll_event timer{.events = EPOLLIN | EPOLLET, .data = {.u64 = kTimerToken}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, interrupts_.get(), &interrupt) != 0 ||
      ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, timer_.get(), &timer) != 0) {
    support::throwErrno("cannot fill the runtime's epoll set; raise fs.epoll.max_user_watches");
  }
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

bool EpollBackend::inherit(IoState& state) {
  // An idle socket has room, so asking for that would report an edge at once.
  const bool needsRoom = state.roomWaiters.load(std::memory_order_relaxed) != 0;
  const std::uint32_t events = IoState::kEvents & ~(needsRoom ? 0U : EPOLLOUT);
  if (add(state.fd, events, reinterpret_cast<std::uintptr_t>(&state) + kIsIoState) != 0) {
    return false;
  }
  state.hasWaitedToWrite.store(needsRoom, std::memory_order_relaxed);
  state.isInherited.store(true, std::memory_order_relaxed);
  state.armedIn.store(this, std::memory_order_release);
  return true;
}

void EpollBackend::disarm(IoState& state) {
  state.armedIn.store(nullptr, std::memory_order_relaxed);
  state.isInherited.store(false, std::memory_order_relaxed);
  unwatch(state.fd);
}

void EpollBackend::unwatch(int fd) {
  rawSyscall(SYS_epoll_ctl, epoll_.get(), EPOLL_CTL_DEL, fd);
  descriptors_.fetch_sub(1);
}

void EpollBackend::take(SharedEvents& taken, int timeoutMs) {
  const long count =
      rawSyscall(SYS_epoll_pwait, epoll_.get(), reinterpret_cast<long>(taken.events.data()),
                 SharedEvents::kBatch, timeoutMs);
  taken.count = static_cast<int>(std::max(count, 0L));
}

void EpollBackend::poll(unsigned /*moveEvery*/) {
  SharedEvents taken;
  take(taken, 0);
  if (taken.count != 0) report(taken);
}

void EpollBackend::report(SharedEvents& taken) {
  const auto events = std::span(taken.events).first(std::exchange(taken.count, 0));
  // The kernel has ordered this after add() already, but a sanitizer cannot know.
  (void)descriptors_.load(std::memory_order_acquire);
  for (const epoll_event& event : events) prefetchForWrite(event.data.ptr);
  // The clock is read once, and only for adopted threads.
  Time now = kNever;
  for (const epoll_event& event : events) {
    const std::uint64_t token = event.data.u64;
    if (token == kIgnoredToken) continue;
    if (token == kInterruptToken) {
      clearInterrupts();
    } else if (token == kTimerToken) {
      // The edge may have been meant for a core that is asleep now.
      if (hasWatcher_.load()) interrupt();
    } else if ((token & kIsIoState) != 0) {
      reinterpret_cast<IoState*>(token - kIsIoState)->reportEdge(event.events);
    } else {
      Thread& thread = *reinterpret_cast<Thread*>(token);
      if (now == kNever) now = Clock::now();
      if (thread.readyAt.load(std::memory_order_relaxed) == kNever) {
        thread.readyAt.store(now, std::memory_order_relaxed);
      }
      wake(thread, [](Word word) {
        return (word & kLive) != 0 ? std::optional(word | kReady) : std::nullopt;
      });
    }
  }
}

// An interrupt stays while there is a watcher, for which it may be meant. A core may also become
// the watcher and be interrupted just before the read, and then gets its interrupt again.
void EpollBackend::clearInterrupts() {
  if (hasWatcher_.load()) return;
  eventfd_t count = 0;
  rawSyscall(SYS_read, interrupts_.get(), reinterpret_cast<long>(&count), sizeof count);
  if (hasWatcher_.load()) interrupt();
}

void EpollBackend::sleep(const Sleep& sleep, SharedEvents& taken) {
  const Time deadline = sleep.deadline;
  if (sleep.isBusy != isBusy_) setBusyPolling(sleep.isBusy);
  // The caller is the watcher by now. If the timer fires after this moment and another core takes
  // the edge, that core therefore interrupts the sleep.
  const Time now = Clock::now();
  if (deadline <= now) return take(taken, 0);
  if (timerDue_ <= now) timerDue_ = kNever;
  if (timerDue_ > deadline || timerDue_ < std::min(deadline, now + kTimerMargin))
    setTimer(deadline);
  take(taken, -1);
}

// The kernel polls the device of the last socket that had an event, so it need not be told which.
bool EpollBackend::prepareBusyPolling(int /*fd*/, unsigned /*device*/) {
  BusyPollSettings settings;
  return rawSyscall(SYS_ioctl, epoll_.get(), kGetBusyPolling, reinterpret_cast<long>(&settings)) ==
         0;
}

// The kernel notes the device at each of the socket's events, even those that the set does not
// want. It always reports a hang-up or an error, which EPOLLONESHOT limits to once.
void EpollBackend::learnDeviceFrom(int fd) {
  epoll_event event{.events = EPOLLONESHOT, .data = {.u64 = kIgnoredToken}};
  rawSyscall(SYS_epoll_ctl, epoll_.get(), EPOLL_CTL_ADD, fd, reinterpret_cast<long>(&event));
}

// The kernel forgets the device if this time runs out, so the timer must end each sleep well
// before.
void EpollBackend::setBusyPolling(bool isBusy) {
  isBusy_ = isBusy;
  const BusyPollSettings settings{isBusy ? 20 * static_cast<std::uint32_t>(kLongestBusyPoll.count())
                                         : 0};
  rawSyscall(SYS_ioctl, epoll_.get(), kSetBusyPolling, reinterpret_cast<long>(&settings));
}

void EpollBackend::setTimer(Time deadline) {
  timerDue_ = deadline;
  // A time of zero stops the timer.
  const itimerspec setting{
      .it_value = deadline == kNever ? timespec{} : toTimespec(deadline.time_since_epoch())};
  rawSyscall(SYS_timerfd_settime, timer_.get(), TFD_TIMER_ABSTIME,
             reinterpret_cast<long>(&setting));
}

void EpollBackend::interrupt() {
  const eventfd_t one = 1;
  rawSyscall(SYS_write, interrupts_.get(), reinterpret_cast<long>(&one), sizeof one);
}

}  // namespace weft::detail
