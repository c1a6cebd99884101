#include "io/io_waits.h"

#include <mutex>
#include <optional>
#include <stdexcept>

#include "io/core_io.h"
#include "io/inbox.h"
#include "io/uring_backend.h"
#include "os/stop_edges.h"
#include "sched/run_ref.h"
#include "weft/io.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// The states that no Descriptor owns. A forked child starts an empty list, since another thread of
// the parent may have been changing this one.
struct FreeStates {
  KernelMutex mutex;
  IoState* head = nullptr;
};
constinit FreeStates freeStates;

// Where the descriptor is armed, or null.
IoBackend* backendOf(const IoState& state, const RunIo& io) {
  return state.run.load(std::memory_order_acquire) == io.serial
             ? state.armedIn.load(std::memory_order_acquire)
             : nullptr;
}

// Needs `state.armMutex`, without which the descriptor could move to the shared set meanwhile.
void disarm(IoState& state, const RunIo& io) {
  if (IoBackend* const backend = backendOf(state, io)) backend->disarm(state);
}

bool needsArming(const IoState& state, const RunIo& io) {
  return backendOf(state, io) == nullptr || state.isInherited.load(std::memory_order_relaxed);
}

std::error_code arm(IoState& state, RunIo& io, bool onCore) {
  const std::lock_guard lock(state.armMutex);
  if (!needsArming(state, io)) return {};
  disarm(state, io);
  state.isInherited.store(false, std::memory_order_relaxed);
  state.armedIn.store(nullptr, std::memory_order_relaxed);
  state.run.store(io.serial, std::memory_order_release);
  const std::error_code error =
      (onCore ? CoreIo::current().backendForArming(makeUringBackend) : io.sharedSet).arm(state);
  // Other threads may have been relying on the shared set.
  if (error) state.reportEdge(0);
  return error;
}

// False at the deadline or a stop.
bool waitWhileSame(IoState& state, std::uint64_t seen, Deadline deadline,
                   const std::stop_token& stop = {}) {
  state.waiters.lock();
  if (state.edges.load(std::memory_order_relaxed) == seen) {
    const auto ticket = state.waiters.enqueueAndUnlock(deadline, stop);
    ticket.thread->awaitedFd.store(state.fd, std::memory_order_relaxed);
    const bool woken = state.waiters.wait(ticket);
    ticket.thread->awaitedFd.store(-1, std::memory_order_relaxed);
    return woken;
  }
  state.waiters.unlock();
  return true;
}

// While this exists, the descriptor is armed for room to write wherever it is armed. A thread that
// waits for room has one as a local variable.
class RoomWait {
 public:
  RoomWait(IoState& state, const RunIo& io) : state_(state) {
    const std::lock_guard lock(state.armMutex);
    state.roomWaiters.fetch_add(1, std::memory_order_relaxed);
    if (state.hasWaitedToWrite.exchange(true, std::memory_order_relaxed)) return;
    // A core's own set has not been reporting room so far. The edge has every waiter, this one
    // too, try its call again and arm the descriptor anew.
    if (backendOf(state, io) != &io.sharedSet || needsArming(state, io)) disarm(state, io);
    state.reportEdge(0);
  }
  RoomWait(const RoomWait&) = delete;
  RoomWait& operator=(const RoomWait&) = delete;
  ~RoomWait() { state_.roomWaiters.fetch_sub(1, std::memory_order_relaxed); }

 private:
  IoState& state_;
};

// A ring that has read ahead keeps the socket open until its core has cancelled the request. If
// that core is stalled, shutting the socket down is all that can be done to tell the peer. It does
// not free a listener's port for everybody, so there the wait is longer.
void awaitRelease(IoState& state) {
  Inbox& inbox = *state.inbox;
  const Deadline patience = inbox.isListener() ? 1000ms : 10ms;
  for (;;) {
    const std::uint64_t seen = state.edges.load(std::memory_order_acquire);
    if (!inbox.isHeld()) return;
    // While it is fed, the core is inside the kernel, and may have yet to look up the fd.
    if (patience.hasPassed() && !inbox.isFed()) break;
    waitWhileSame(state, seen, 10ms);
  }
  ::shutdown(state.fd, SHUT_RDWR);
}

}  // namespace

IoState& takeIoState(int fd, IoState::Kind kind) {
  atForkInChild(ForkStep::kIoStates, [] { new (&freeStates) FreeStates; });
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
  state->streak.store(0, std::memory_order_relaxed);
  state->waits.store(0, std::memory_order_relaxed);
  state->hasWaitedToWrite.store(false, std::memory_order_relaxed);
  state->isInherited.store(false, std::memory_order_relaxed);
  return *state;
}

void returnIoState(IoState& state) noexcept {
  // After a fork, the back end that it is armed in is the parent's.
  if (state.epoch != processEpoch.load(std::memory_order_relaxed)) return;
  if (const RunRef run; run.placer() != nullptr) {
    {
      const std::lock_guard lock(state.armMutex);
      disarm(state, RunPart<RunIo>::get());
    }
    if (state.inbox) awaitRelease(state);
  } else {
    // The cores of a runtime that is stopping disarm everything by themselves.
    Backoff backoff;
    while (state.isArmedOnCore.load(std::memory_order_acquire) ||
           (state.inbox && state.inbox->isHeld())) {
      backoff.pause();
    }
  }
  if (state.inbox) std::exchange(state.inbox, nullptr)->discard();
  const std::lock_guard lock(freeStates.mutex);
  state.nextFree = std::exchange(freeStates.head, &state);
}

long transferInBatch(const Transfer& transfer) {
  if (Dispatcher::current() == nullptr) return transfer.makeCall();
  return CoreIo::current().transfer(transfer, makeUringBackend);
}

std::error_code awaitEdge(IoState& state, Awaited awaited, std::uint64_t seen, Deadline deadline,
                          const std::stop_token& stop) {
  if (deadline.hasPassed()) return std::make_error_code(std::errc::timed_out);
  if (state.epoch != processEpoch.load(std::memory_order_relaxed)) {
    throw std::logic_error("a weft::Descriptor cannot wait across fork(); adopt a dup() of it");
  }
  // A plain kernel thread keeps the runtime from stopping, since only its cores see the edge.
  const RunRef run;
  run.require();
  RunIo& io = RunPart<RunIo>::get();
  std::optional<RoomWait> roomWait;
  if (awaited == Awaited::kRoom) roomWait.emplace(state, io);
  if (needsArming(state, io)) {
    if (const auto error = arm(state, io, run.dispatcher() != nullptr)) return error;
  }
  if (run.dispatcher() != nullptr) CoreIo::current().prepareWait(state);
  state.streak.store(0, std::memory_order_relaxed);
  waitWhileSame(state, seen, deadline, stop);
  return isStopped(stop) ? std::make_error_code(std::errc::operation_canceled) : std::error_code();
}

}  // namespace weft::detail

bool weft::usesIoUring() {
  const detail::RunRef run;
  run.require();
  detail::RunIo& io = detail::RunPart<detail::RunIo>::get();
  if (!io.allowsIoUring) return false;
  if (io.hasRing.load()) return true;
  // Until a core has tried, a ring that is made only for the purpose tells what it will find.
  return !io.wasRefusedRing.load() && detail::makeUringBackend(io.sharedSet) != nullptr;
}
