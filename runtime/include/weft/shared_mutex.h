#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/mutex.h"
#include "weft/semaphore.h"

namespace weft {

// A readers-writer lock for user threads and plain kernel threads. It meets the standard's
// SharedTimedLockable, so std::shared_lock works with it.
//
// Readers and writers take turns: a waiting writer holds back new readers, and lets them all in
// when it is done or gives up. So a thread that holds it, even for reading, must not lock it again.
class SharedMutex {
 public:
  constexpr SharedMutex() = default;
  // It may be destroyed as soon as it is unlocked.
  WEFT_API ~SharedMutex();

  WEFT_API void lock() noexcept;
  WEFT_API bool try_lock() noexcept;
  // False at the deadline or a stop.
  WEFT_API bool try_lock_until(Deadline deadline, const std::stop_token& stop = {}) noexcept;
  bool try_lock_for(Deadline timeout) noexcept { return try_lock_until(timeout); }
  WEFT_API void unlock() noexcept;

  WEFT_API void lock_shared() noexcept;
  WEFT_API bool try_lock_shared() noexcept;
  // False at the deadline or a stop.
  WEFT_API bool try_lock_shared_until(Deadline deadline, const std::stop_token& stop = {}) noexcept;
  bool try_lock_shared_for(Deadline timeout) noexcept { return try_lock_shared_until(timeout); }
  WEFT_API void unlock_shared() noexcept;

 private:
  static constexpr std::uint64_t kReader = 1;
  static constexpr std::uint64_t kHeldBack = std::uint64_t{1} << 31;
  static constexpr std::uint64_t kWriter = std::uint64_t{1} << 62;

  void admitReaders(std::uint64_t heldBack) noexcept;

  // kReader for each reader inside, kHeldBack for each that waits, and kWriter while a writer is
  // inside or waits for the readers to leave.
  std::atomic<std::uint64_t> state_{0};
  Mutex writers_;
  Semaphore lastReaderLeft_;
  Semaphore writerLeft_;
};

}  // namespace weft
