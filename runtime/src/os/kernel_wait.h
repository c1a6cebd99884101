// How a kernel thread waits. None of this touches errno.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>
#include <ctime>

#include "os/machine.h"
#include "weft/deadline.h"

namespace weft::detail {

using Clock = Deadline::Clock;
using Time = Clock::time_point;
using Nanoseconds = std::chrono::nanoseconds;

inline constexpr Time kNever = Time::max();

inline timespec toTimespec(Nanoseconds duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), (duration - seconds).count()};
}

static_assert(std::endian::native == std::endian::little, "futexes watch the low half of a word");

// Sleeps while the 32 bits at `address` equal `expected`. May return early.
inline void futexWait(const void* address, std::uint32_t expected, Time deadline = kNever) {
  const timespec time = toTimespec(deadline.time_since_epoch());
  rawSyscall(SYS_futex, reinterpret_cast<long>(address), FUTEX_WAIT_BITSET_PRIVATE, expected,
             deadline == kNever ? 0 : reinterpret_cast<long>(&time), 0, FUTEX_BITSET_MATCH_ANY);
}

inline void futexWake(const void* address) {
  rawSyscall(SYS_futex, reinterpret_cast<long>(address), FUTEX_WAKE_PRIVATE, 1);
}

inline void yieldKernelThread() { rawSyscall(SYS_sched_yield, 0, 0, 0); }

// Paces a wait for another kernel thread that is a few instructions from done, unless the kernel
// has descheduled it.
class Backoff {
 public:
  void pause() {
    if (++rounds_ < kSpins) {
      relax();
    } else if (rounds_ < kSpins + kYields) {
      yieldKernelThread();
    } else {
      // Yielding does nothing for a thread of lower real-time priority.
      const timespec time = toTimespec(std::chrono::microseconds(50));
      rawSyscall(SYS_nanosleep, reinterpret_cast<long>(&time), 0, 0);
    }
  }

 private:
  // A few microseconds, which is many cache misses.
  static constexpr std::uint64_t kSpins = 200;
  static constexpr std::uint64_t kYields = 200;

  std::uint64_t rounds_ = 0;
};

// A mutex between kernel threads. Unlike the C library's it uses no thread-local storage and
// cannot be interposed, both of which a Guest depends on.
class KernelMutex {
 public:
  bool try_lock() {
    std::uint32_t expected = kFree;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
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
  }

  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kAwaited) futexWake(&state_);
  }

 private:
  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kHeld = 1;
  static constexpr std::uint32_t kAwaited = 2;

  std::atomic<std::uint32_t> state_{kFree};
};

}  // namespace weft::detail
