// Not for use by applications.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <stop_token>

#include "weft/deadline.h"
#include "weft/detail/export.h"

namespace weft::detail {

struct StandIn;
struct Thread;

// The threads that wait for one lock or condition, oldest first. User threads and plain kernel
// threads mix freely. It allocates nothing, and all-zero bytes are an empty queue.
//
// A thread that is taken off the queue is woken exactly once. A wait that gives up, at its
// deadline or at a stop, has taken itself off, so no wake-up is spent on it; if it comes too late
// for that, it counts as woken.
class WaitQueue {
 public:
  // A waiter's place in the queue, between enqueue() and wait().
  struct Ticket {
    Thread* thread;
    std::uint64_t wordAtEnqueue;
    Deadline deadline;
    // Null if no stop can be requested.
    const std::stop_token* stop;
  };
  enum class Position { kBack, kFront };

  constexpr WaitQueue() = default;
  WaitQueue(const WaitQueue&) = delete;
  WaitQueue& operator=(const WaitQueue&) = delete;

  // Waits for threads that are on their way out of a call, so that whoever was woken or let
  // through may destroy the queue at once.
  ~WaitQueue() {
    if (state_.load(std::memory_order_acquire) != 0) awaitStragglers();
  }

  // A spin lock for the queue and its owner's slow paths. Never switch threads while holding it.
  void lock() noexcept;
  void unlock() noexcept {
    state_.store(state_.load(std::memory_order_relaxed) & ~kLocked, std::memory_order_release);
  }

  // Exact under the lock. Without it, it sees enqueues that happened before the call.
  std::size_t size() const noexcept { return size_.load(std::memory_order_relaxed); }

  // Adds the caller, who holds the lock, and unlocks. wait() must follow while `stop` exists.
  Ticket enqueueAndUnlock(Deadline deadline, const std::stop_token& stop = {},
                          Position position = Position::kBack) noexcept;

  // Sleeps until woken (true), or until the deadline or a stop (false). If it gives up, it takes
  // one off `*waiters` in the same hold of the lock in which it leaves the queue.
  bool wait(const Ticket& ticket, std::uint32_t* waiters = nullptr) noexcept;

  // These two take the lock themselves. The second is false if a waker has taken `standIn` off.
  void addStandIn(StandIn& standIn) noexcept;
  bool withdrawStandIn(StandIn& standIn) noexcept;

  // Takes up to `count` threads off the front, unlocks, and wakes them.
  void unlockAndWake(std::size_t count) noexcept;

 private:
  static constexpr std::uint32_t kLocked = 1;
  static constexpr std::uint32_t kTimedWaiter = 2;

  void insert(Thread& thread, Position position) noexcept;
  bool holds(const Thread& thread) const noexcept;
  void remove(Thread& thread) noexcept;
  WEFT_API void awaitStragglers() const noexcept;

  // kLocked, plus kTimedWaiter for each wait that can give up, which may touch the queue even after
  // it was woken. Only the lock's holder changes it.
  std::atomic<std::uint32_t> state_{0};
  std::atomic<std::uint32_t> size_{0};
  // Two or more threads form a ring. A lone one has null links, so that waking it reads none of
  // its cache lines.
  Thread* head_ = nullptr;
};

}  // namespace weft::detail
