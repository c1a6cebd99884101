#pragma once

#include <atomic>
#include <cstddef>
#include <stop_token>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/detail/wait_queue.h"

namespace weft {

// Counts unfinished work, for user threads and plain kernel threads to wait on. It may be reused,
// and may be destroyed as soon as wait() has returned true.
class WaitGroup {
 public:
  constexpr explicit WaitGroup(std::size_t count = 0) : count_(count) {}

  void add(std::size_t count = 1) noexcept { count_.fetch_add(count, std::memory_order_relaxed); }

  // Takes one off the count. Aborts if it is zero.
  WEFT_API void done() noexcept;

  // Waits for the count to reach zero; false at the deadline or a stop.
  WEFT_API bool wait(Deadline deadline = {}) noexcept;
  WEFT_API bool wait(Deadline deadline, const std::stop_token& stop) noexcept;

 private:
  // Reaches zero only under the queue's lock. Each decrement releases its thread's work.
  std::atomic<std::size_t> count_;
  detail::WaitQueue queue_;
};

}  // namespace weft
