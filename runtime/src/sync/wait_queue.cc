#include "weft/detail/wait_queue.h"

#include <algorithm>

#include "sched/waiting.h"

namespace weft::detail {
namespace {

[[gnu::always_inline]] inline bool awaitWake(const WaitQueue::Ticket& ticket, Time deadline) {
  const Word before = ticket.wordAtEnqueue;
  const auto flipped = [before](Word word) { return ((word ^ before) & kWoken) != 0; };
  return waitUntil(*ticket.thread, deadline, flipped).has_value();
}

}  // namespace

void WaitQueue::lock() noexcept {
  Backoff backoff;
  while ((state_.fetch_or(kLocked, std::memory_order_acquire) & kLocked) != 0) {
    while ((state_.load(std::memory_order_relaxed) & kLocked) != 0) backoff.pause();
  }
}

WaitQueue::Ticket WaitQueue::enqueueAndUnlock(Deadline deadline, Position position) noexcept {
  Thread& self = recordOfCaller();
  const Ticket ticket{&self, self.word.load(std::memory_order_relaxed), deadline};
  const std::uint32_t size = size_.load(std::memory_order_relaxed);
  if (size != 0) {
    Thread* const last = size == 1 ? head_ : head_->previousWaiter;
    self.previousWaiter = last;
    self.nextWaiter = head_;
    last->nextWaiter = head_->previousWaiter = &self;
  }
  if (size == 0 || position == Position::kFront) head_ = &self;
  size_.store(size + 1, std::memory_order_relaxed);
  const std::uint32_t state = state_.load(std::memory_order_relaxed) & ~kLocked;
  state_.store(deadline.isNever() ? state : state + kTimedWaiter, std::memory_order_release);
  return ticket;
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

bool WaitQueue::wait(const Ticket& ticket) noexcept {
  const bool woken = awaitWake(ticket, ticket.deadline.time());
  if (ticket.deadline.isNever()) return true;

  Thread& self = *ticket.thread;
  lock();
  const bool timedOut = !woken && (head_ == &self || self.nextWaiter != nullptr);
  if (timedOut) remove(self);
  state_.store(state_.load(std::memory_order_relaxed) - kTimedWaiter - kLocked,
               std::memory_order_release);
  // A waker has taken this thread off the queue. Its flip must not land in a later wait.
  if (!woken && !timedOut) awaitWake(ticket, kNever);
  return !timedOut;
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
    wake(*thread, [](Word word) { return std::optional(word ^ kWoken); });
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
