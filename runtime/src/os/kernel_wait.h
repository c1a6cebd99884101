// How a kernel thread waits. None of this touches errno.
#pragma once

#include <sys/syscall.h>

#include <chrono>
#include <cstdint>
#include <ctime>

#include "os/machine.h"
#include "support/futex.h"
#include "weft/deadline.h"

namespace weft::detail {

using support::futexWait;
using support::futexWake;
using support::KernelMutex;
using support::toTimespec;

using Clock = Deadline::Clock;
using Time = Clock::time_point;
using Nanoseconds = std::chrono::nanoseconds;

inline constexpr Time kNever = Time::max();

inline void yieldKernelThread() { rawSyscall(SYS_sched_yield, 0, 0, 0); }

// Paces a loop that waits for another kernel thread. That thread is normally a few instructions
// from done, but the kernel may have descheduled it, so the waiter spins, then yields, then sleeps.
// Each such loop has a Backoff of its own.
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
  // Few, because they are wasted if the caller has real-time priority.
  static constexpr std::uint64_t kYields = 8;

  std::uint64_t rounds_ = 0;
};

}  // namespace weft::detail
