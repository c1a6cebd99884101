#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/detail/inline_edges.h"
#include "weft/detail/wait_queue.h"

namespace weft {

// A lock whose waiters give up their core. User threads and plain kernel threads may share it,
// and it may be held across any wait. It is not recursive, and meets the standard's TimedLockable.
//
// A running thread may overtake the waiters, but not for ever: a waiter that was woken in vain is
// handed the mutex by a later unlock(), whether or not it has a deadline or a stop token. It may be
// destroyed as soon as it is unlocked.
class Mutex {
 public:
  constexpr Mutex() = default;

  void lock() noexcept {
    if (!try_lock()) lockContended({});
  }

  bool try_lock() noexcept {
    if ((state_.fetch_or(kLocked, std::memory_order_acquire) & kLocked) != 0) return false;
    WEFT_NOTE_ACQUIRE(&state_);
    return true;
  }
  bool try_lock_for(Deadline timeout) noexcept { return try_lock_until(timeout); }
  bool try_lock_until(Deadline deadline) noexcept { return try_lock() || lockContended(deadline); }
  // False at the deadline or a stop.
  bool try_lock_until(Deadline deadline, const std::stop_token& stop) noexcept {
    return !stop.stop_requested() && (try_lock() || lockContended(deadline, stop));
  }

  // Aborts if the mutex is not locked.
  void unlock() noexcept {
    WEFT_NOTE_RELEASE(&state_);
    std::uint32_t expected = kLocked;
    if (!state_.compare_exchange_strong(expected, 0, std::memory_order_release,
                                        std::memory_order_relaxed)) {
      unlockContended();
    }
  }

 private:
  static constexpr std::uint32_t kLocked = 1;
  // The queue may hold threads. Changed only under the queue's lock.
  static constexpr std::uint32_t kWaiters = 2;

  WEFT_API bool lockContended(Deadline deadline) noexcept;
  WEFT_API bool lockContended(Deadline deadline, const std::stop_token& stop) noexcept;
  WEFT_API void unlockContended() noexcept;

  std::atomic<std::uint32_t> state_{0};
  // How many threads at the front of the queue are to be handed the mutex. Under the queue's lock.
  std::uint32_t overtaken_ = 0;
  detail::WaitQueue queue_;
};

}  // namespace weft
