#pragma once

#include <atomic>
#include <cstddef>
#include <stop_token>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/detail/wait_queue.h"

namespace weft {

// A counting semaphore for user threads and plain kernel threads. Permits go to the oldest waiter
// first. A thread that has acquired the last permit it expects may destroy it at once.
class Semaphore {
 public:
  constexpr explicit Semaphore(std::size_t permits = 0) : permits_(permits) {}

  // Takes a permit; false at the deadline or a stop.
  WEFT_API bool acquire(Deadline deadline = {}) noexcept;
  WEFT_API bool acquire(Deadline deadline, const std::stop_token& stop) noexcept;
  WEFT_API bool tryAcquire() noexcept;
  WEFT_API void release(std::size_t count = 1) noexcept;

 private:
  // Zero while threads wait. Raised only under the queue's lock (release), taken without it
  // (acquire).
  std::atomic<std::size_t> permits_;
  detail::WaitQueue queue_;
};

}  // namespace weft
