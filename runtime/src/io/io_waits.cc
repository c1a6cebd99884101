#include "io/io_waits.h"

#include <pthread.h>

#include <mutex>
#include <stdexcept>

#include "io/event_ring.h"
#include "sched/scheduler_ref.h"
#include "weft/io.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A forked child gets a list of its own, since the parent's may have been in use.
struct FreeStates {
  KernelMutex mutex;
  IoState* head = nullptr;
};
constinit FreeStates freeStates;

// Null if the caller's descriptors go to the Poller.
EventRing* ringOf(Core* core) {
  if (core == nullptr || core->id() == kBackgroundCore) return nullptr;
  // It would shed the descriptor at once, and a thread that stays there would arm it again.
  if (core->isShared() && core->scheduler().servingCores() != 0) return nullptr;
  if (core->mayCreateRing()) core->setRing(EventRing::create());
  return core->ring();
}

bool isArmed(const IoState& state, const Poller& poller) {
  return state.ring.load(std::memory_order_acquire) != nullptr ||
         state.poller.load(std::memory_order_relaxed) == poller.serial();
}

std::error_code arm(IoState& state, Poller& poller, Core* core) {
  const std::lock_guard lock(state.armMutex);
  if (isArmed(state, poller)) return {};
  if (EventRing* const ring = ringOf(core)) {
    state.ring.store(ring, std::memory_order_release);
    ring->arm(state);
  } else {
    if (const int error = poller.watch(state)) return {error, std::system_category()};
    state.poller.store(poller.serial(), std::memory_order_relaxed);
  }
  return {};
}

// False at the deadline.
bool waitWhileSame(IoState& state, std::uint64_t seen, Deadline deadline) {
  state.waiters.lock();
  if (state.edges.load(std::memory_order_relaxed) == seen) {
    const auto ticket = state.waiters.enqueueAndUnlock(deadline);
    ticket.thread->awaitedFd = state.fd;
    const bool woken = state.waiters.wait(ticket);
    ticket.thread->awaitedFd = -1;
    return woken;
  }
  state.waiters.unlock();
  return true;
}

}  // namespace

IoState& takeIoState(int fd, IoState::Kind kind) {
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { new (&freeStates) FreeStates; });
  IoState* state = nullptr;
  {
    const std::lock_guard lock(freeStates.mutex);
    state = freeStates.head;
    if (state != nullptr) freeStates.head = state->nextFree;
  }
  if (state == nullptr) state = new IoState;
  state->fd = fd;
  state->kind = kind;
  state->epoch = processEpoch.load(std::memory_order_relaxed);
  state->ended.store(false, std::memory_order_relaxed);
  state->drainedAt.store(0, std::memory_order_relaxed);
  return *state;
}

void returnIoState(IoState& state) noexcept {
  // Its ring, and the epoll set, are the parent's.
  if (state.epoch != processEpoch.load(std::memory_order_relaxed)) return;
  const SchedulerRef reference;
  // A runtime that is stopping disarms everything by itself.
  if (Scheduler* const scheduler = reference.get()) {
    if (state.poller.exchange(0) == scheduler->poller().serial()) {
      scheduler->poller().unwatch(state.fd);
    }
    // A ring keeps the file open, so that a port could not be bound again at once.
    for (;;) {
      const std::uint64_t seen = state.edges.load(std::memory_order_acquire);
      EventRing* const ring = state.ring.load(std::memory_order_acquire);
      if (ring == nullptr) break;
      ring->disarm(state);
      waitWhileSame(state, seen, 10ms);
    }
  }
  const std::lock_guard lock(freeStates.mutex);
  state.nextFree = std::exchange(freeStates.head, &state);
}

std::error_code awaitEdge(IoState& state, std::uint64_t seen, Deadline deadline,
                          const std::stop_token& stop) {
  if (deadline.hasPassed()) return std::make_error_code(std::errc::timed_out);
  if (state.epoch != processEpoch.load(std::memory_order_relaxed)) {
    throw std::logic_error("a weft::Descriptor cannot wait across fork(); adopt a dup() of it");
  }
  // A plain kernel thread keeps the runtime from stopping, since only its cores see the edge.
  const SchedulerRef reference;
  Poller& poller = reference.require().poller();
  if (!isArmed(state, poller)) {
    if (const auto error = arm(state, poller, reference.core())) return error;
  }
  state.streak.store(0, std::memory_order_relaxed);
  if (!stop.stop_possible()) {
    waitWhileSame(state, seen, deadline);
    return {};
  }
  const std::stop_callback wakeAll(stop, [&state] { state.reportEdge(0); });
  waitWhileSame(state, seen, deadline);
  return stop.stop_requested() ? std::make_error_code(std::errc::operation_canceled)
                               : std::error_code();
}

}  // namespace weft::detail

bool weft::usesIoUring() {
  const detail::SchedulerRef reference;
  if (!reference.require().allowsIoUring()) return false;
  static const bool works = detail::EventRing::create() != nullptr;
  return works;
}
