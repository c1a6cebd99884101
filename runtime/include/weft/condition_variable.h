#pragma once

#include <mutex>
#include <stop_token>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/detail/wait_queue.h"
#include "weft/mutex.h"

namespace weft {

namespace detail {
class Selection;
}  // namespace detail

// A condition variable for weft::Mutex, which user threads and plain kernel threads may share.
//
// Waiters are woken oldest first, and only by a notification, their deadline or a stop. A wait that
// gives up has used up no notification. It may be destroyed as soon as all waiters have
// been notified. Declare it next to its mutex: the two fit in one cache line.
class ConditionVariable {
 public:
  constexpr ConditionVariable() = default;

  // Unlocks, waits for a notification, and locks again.
  void wait(std::unique_lock<Mutex>& lock) noexcept { waitUntil(lock, {}); }

  // The same, but false if the deadline or a stop came first. Neither cuts short the wait to lock
  // again.
  WEFT_API bool waitUntil(std::unique_lock<Mutex>& lock, Deadline deadline) noexcept;
  WEFT_API bool waitUntil(std::unique_lock<Mutex>& lock, Deadline deadline,
                          const std::stop_token& stop) noexcept;
  bool waitFor(std::unique_lock<Mutex>& lock, Deadline timeout) noexcept {
    return waitUntil(lock, timeout);
  }

  // These wait until `ready()` holds. Those that may give up return its last value.
  template <typename Predicate>
  void wait(std::unique_lock<Mutex>& lock, Predicate ready) {
    while (!ready()) wait(lock);
  }
  template <typename Predicate>
  bool waitUntil(std::unique_lock<Mutex>& lock, Deadline deadline, Predicate ready) {
    while (!ready()) {
      if (!waitUntil(lock, deadline)) return ready();
    }
    return true;
  }
  template <typename Predicate>
  bool waitUntil(std::unique_lock<Mutex>& lock, Deadline deadline, const std::stop_token& stop,
                 Predicate ready) {
    while (!ready()) {
      if (!waitUntil(lock, deadline, stop)) return ready();
    }
    return true;
  }
  template <typename Predicate>
  bool wait(std::unique_lock<Mutex>& lock, const std::stop_token& stop, Predicate ready) {
    return waitUntil(lock, {}, stop, ready);
  }
  template <typename Predicate>
  bool waitFor(std::unique_lock<Mutex>& lock, Deadline timeout, Predicate ready) {
    return waitUntil(lock, timeout, ready);
  }

  void notifyOne() noexcept { notify(1); }
  void notifyAll() noexcept { notify(~std::size_t{0}); }

 private:
  friend class detail::Selection;

  WEFT_API void notify(std::size_t count) noexcept;

  detail::WaitQueue queue_;
};

}  // namespace weft
