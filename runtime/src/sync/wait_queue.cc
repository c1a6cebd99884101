#include "weft/detail/wait_queue.h"

#include <algorithm>

#include "sched/waiting.h"
#include "support/sanitizer_edges.h"
#include "sync/stand_in.h"

namespace weft::detail {
namespace {

bool canGiveUp(const WaitQueue::Ticket& ticket) {
  return !ticket.deadline.isNever() || ticket.stop != nullptr;
}

// The address by which a sanitizer links a waker to the thread that it wakes.
const void* edgeOf(const Thread& thread) { return static_cast<const void*>(&thread.nextWoken); }

}  // namespace

void WaitQueue::lock() noexcept {
  Backoff backoff;
  while ((state_.fetch_or(kLocked, std::memory_order_acquire) & kLocked) != 0) {
    while ((state_.load(std::memory_order_relaxed) & kLocked) != 0) backoff.pause();
  }
}

WaitQueue::Ticket WaitQueue::enqueueAndUnlock(Deadline deadline, const std::stop_token& stop,
                                              Position position) noexcept {
  Thread& self = recordOfCaller();
  const Ticket ticket{&self, self.word.load(std::memory_order_relaxed), deadline,
                      stop.stop_possible() ? &stop : nullptr};
  insert(self, position);
  const std::uint32_t state = state_.load(std::memory_order_relaxed) & ~kLocked;
  state_.store(canGiveUp(ticket) ? state + kTimedWaiter : state, std::memory_order_release);
  return ticket;
}

inline void WaitQueue::insert(Thread& thread, Position position) noexcept {
  const std::uint32_t size = size_.load(std::memory_order_relaxed);
  if (size != 0) {
    Thread* const last = size == 1 ? head_ : head_->previousWaiter;
    thread.previousWaiter = last;
    thread.nextWaiter = head_;
    last->nextWaiter = head_->previousWaiter = &thread;
  }
  if (size == 0 || position == Position::kFront) head_ = &thread;
  size_.store(size + 1, std::memory_order_relaxed);
}

// The thread must be in this queue or in none.
inline bool WaitQueue::holds(const Thread& thread) const noexcept {
  return head_ == &thread || thread.nextWaiter != nullptr;
}

void WaitQueue::remove(Thread& thread) noexcept {
  const std::uint32_t size = size_.load(std::memory_order_relaxed);
  size_.store(size - 1, std::memory_order_relaxed);
  if (size == 1) {
    head_ = nullptr;
    return;
  }
  Thread* const previous = std::exchange(thread.previousWaiter, nullptr);
  Thread* const next = std::exchange(thread.nextWaiter, nullptr);
  previous->nextWaiter = size == 2 ? nullptr : next;
  next->previousWaiter = size == 2 ? nullptr : previous;
  if (head_ == &thread) head_ = next;
}

bool WaitQueue::wait(const Ticket& ticket, std::uint32_t* waiters) noexcept {
  Thread& self = *ticket.thread;
  const auto isWoken = [before = ticket.wordAtEnqueue](Word word) {
    return ((word ^ before) & kWoken) != 0;
  };
  const Time deadline = ticket.deadline.time();
  const bool woken = ticket.stop == nullptr
                         ? waitUntil(self, deadline, isWoken).has_value()
                         : waitUntil(self, deadline, *ticket.stop, isWoken).has_value();
  // The queue may be gone by now, so the waker releases at the waiter's record.
  if (!canGiveUp(ticket)) return support::noteAcquireIf(true, edgeOf(self));

  lock();
  const bool gaveUp = !woken && holds(self);
  if (gaveUp) {
    remove(self);
    if (waiters != nullptr) --*waiters;
  }
  state_.store(state_.load(std::memory_order_relaxed) - kTimedWaiter - kLocked,
               std::memory_order_release);
  // A waker has taken this thread off the queue. Its flip must not land in a later wait.
  if (!woken && !gaveUp) waitUntil(self, kNever, isWoken);
  return support::noteAcquireIf(!gaveUp, edgeOf(self));
}

void WaitQueue::addStandIn(StandIn& standIn) noexcept {
  lock();
  insert(standIn, Position::kBack);
  unlock();
}

bool WaitQueue::withdrawStandIn(StandIn& standIn) noexcept {
  lock();
  const bool wasQueued = holds(standIn);
  if (wasQueued) remove(standIn);
  unlock();
  return wasQueued;
}

void WaitQueue::unlockAndWake(std::size_t count) noexcept {
  count = std::min(count, size());
  Thread* thread = head_;
  Thread* last = nullptr;
  if (count != 0) prefetchForWrite(&thread->word);
  for (std::size_t taken = 0; taken < count; ++taken) {
    if (last != nullptr) last->nextWoken = head_;
    last = head_;
    remove(*last);
  }
  // From here on the queue may be destroyed.
  unlock();

  for (; count != 0; --count) {
    Thread* const next = count > 1 ? thread->nextWoken : nullptr;
    support::noteRelease(edgeOf(*thread));
    bool isStandIn = false;
    wake(*thread, [&](Word word) {
      isStandIn = (word & kLive) == 0;
      return isStandIn ? std::nullopt : std::optional(word ^ kWoken);
    });
    if (isStandIn) [[unlikely]] {
      static_cast<StandIn*>(thread)->wakeUps->release();
    }
    thread = next;
  }
}

void WaitQueue::awaitStragglers() const noexcept {
  for (Backoff backoff; state_.load(std::memory_order_acquire) != 0; backoff.pause()) {
    // One of them may need this core.
    if (Dispatcher* core = Dispatcher::current()) core->yield();
  }
}

}  // namespace weft::detail
