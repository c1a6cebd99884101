// Futexes that are private to the process, and a mutex made of one. None of this touches errno.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>
#include <ctime>

#include "support/raw_syscall.h"
#include "support/sanitizer_edges.h"

namespace weft::support {

inline timespec toTimespec(std::chrono::nanoseconds duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), (duration - seconds).count()};
}

static_assert(std::endian::native == std::endian::little, "futexes watch the low half of a word");

// Sleeps while the 32 bits at `address` equal `expected`. May return early.
inline void futexWait(
    const void* address, std::uint32_t expected,
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max()) {
  const timespec time = toTimespec(deadline.time_since_epoch());
  rawSyscall(
      SYS_futex, reinterpret_cast<long>(address), FUTEX_WAIT_BITSET_PRIVATE, expected,
      deadline == std::chrono::steady_clock::time_point::max() ? 0 : reinterpret_cast<long>(&time),
      0, FUTEX_BITSET_MATCH_ANY);
}

inline void futexWake(const void* address) {
  rawSyscall(SYS_futex, reinterpret_cast<long>(address), FUTEX_WAKE_PRIVATE, 1);
}

// A mutex that any kernel threads of one process may share. Unlike the C library's, it uses no
// thread-local storage and cannot be interposed. A hosted server needs both, because each of its
// threads may share its thread-local storage with a second kernel thread.
class KernelMutex {
 public:
  bool try_lock() {
    std::uint32_t expected = kFree;
    return noteAcquireIf(state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire),
                         this);
  }

  void lock() {
    // Its holders never wait, so a short spin nearly always saves a sleep.
    constexpr int kSpins = 100;
    for (int spin = 0; spin < kSpins; ++spin) {
      if (state_.load(std::memory_order_relaxed) == kFree && try_lock()) return;
      relax();
    }
    while (state_.exchange(kAwaited, std::memory_order_acquire) != kFree) {
      futexWait(&state_, kAwaited);
    }
    noteAcquire(this);
  }

  void unlock() {
    noteRelease(this);
    if (state_.exchange(kFree, std::memory_order_release) == kAwaited) futexWake(&state_);
  }

 private:
  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kHeld = 1;
  static constexpr std::uint32_t kAwaited = 2;

  std::atomic<std::uint32_t> state_{kFree};
};

}  // namespace weft::support
