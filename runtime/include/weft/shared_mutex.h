#pragma once

#include <atomic>
#include <cstdint>

#include "weft/detail/export.h"
#include "weft/mutex.h"
#include "weft/semaphore.h"

namespace weft {

// A readers-writer lock for user threads and plain kernel threads; std::shared_lock works with it.
//
// Readers and writers take turns: a waiting writer holds back new readers, and lets them all in
// when it is done. So a thread that holds it, even for reading, must not lock it again.
class SharedMutex {
 public:
  constexpr SharedMutex() = default;
  // It may be destroyed as soon as it is unlocked.
  WEFT_API ~SharedMutex();

  WEFT_API void lock() noexcept;
  WEFT_API bool try_lock() noexcept;
  WEFT_API void unlock() noexcept;

  WEFT_API void lock_shared() noexcept;
  WEFT_API bool try_lock_shared() noexcept;
  WEFT_API void unlock_shared() noexcept;

 private:
  static constexpr std::uint64_t kReader = 1;
  static constexpr std::uint64_t kHeldBack = std::uint64_t{1} << 31;
  static constexpr std::uint64_t kWriter = std::uint64_t{1} << 62;

  // kReader for each reader inside, kHeldBack for each that waits, and kWriter while a writer is
  // inside or waits for the readers to leave.
  std::atomic<std::uint64_t> state_{0};
  Mutex writers_;
  Semaphore lastReaderLeft_;
  Semaphore writerLeft_;
};

}  // namespace weft
