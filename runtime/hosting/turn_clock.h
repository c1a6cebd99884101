#pragma once

#include <sys/syscall.h>

#include <algorithm>
#include <atomic>

#include "sched/dispatcher.h"

namespace weft::hosting {

// Adds up the CPU time of one adopted thread's turns. That thread owns it and calls begin() and
// end(). Any thread may call the rest.
//
// Reading a CPU clock is a system call, so a short turn counts by the wall clock. A long one may
// have blocked or been preempted. It counts for no more than what the core's kernel thread has used
// since a reading that was at most kMostAge old when the turn began.
class TurnClock {
 public:
  using Time = detail::Time;
  using Nanoseconds = detail::Nanoseconds;

  void begin(detail::Dispatcher& core, Time now) {
    detail::AdoptionState& state = core.adoptionState();
    if (now - state.cpuTimeReadAt > kMostAge) {
      state.cpuTime = cpuTimeOf(core.kernelThread());
      state.cpuTimeReadAt = now;
    }
    kernelThread_.store(core.kernelThread(), std::memory_order_relaxed);
    cpuTimeBefore_.store(state.cpuTime, std::memory_order_relaxed);
    began_.store(now, std::memory_order_release);
  }

  // A reader may miss the turn while it goes from one field to the other, but never has it twice.
  void end(Time now) {
    const Nanoseconds used = usedInTurn(now);
    began_.store(detail::kNever, std::memory_order_relaxed);
    ended_.store(ended_.load(std::memory_order_relaxed) + used, std::memory_order_release);
  }

  Nanoseconds read() {
    const Nanoseconds ended = ended_.load(std::memory_order_acquire);
    const Nanoseconds total = ended + usedInTurn(detail::Clock::now());
    Nanoseconds highest = highest_.load();
    while (highest < total && !highest_.compare_exchange_weak(highest, total)) continue;
    return std::max(highest, total);
  }

  Nanoseconds readTurn() const { return usedInTurn(detail::Clock::now()); }

 private:
  static constexpr std::chrono::microseconds kShortTurn{200};
  static constexpr std::chrono::milliseconds kMostAge{4};

  static Nanoseconds cpuTimeOf(pid_t kernelThread) {
    // The kernel's number for the scheduler's clock of one thread.
    const long clock = ~static_cast<long>(kernelThread) * 8 + 6;
    timespec time{};
    detail::rawSyscall(SYS_clock_gettime, clock, reinterpret_cast<long>(&time), 0);
    return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
  }

  Nanoseconds usedInTurn(Time now) const {
    const Time began = began_.load(std::memory_order_acquire);
    const Nanoseconds length = began < now ? now - began : Nanoseconds();
    if (length <= kShortTurn) return length;
    const Nanoseconds used = cpuTimeOf(kernelThread_.load(std::memory_order_relaxed)) -
                             cpuTimeBefore_.load(std::memory_order_relaxed);
    return std::clamp(used, Nanoseconds(), length);
  }

  // These three describe the present turn. The first is kNever between turns.
  std::atomic<Time> began_{detail::kNever};
  std::atomic<pid_t> kernelThread_{0};
  std::atomic<Nanoseconds> cpuTimeBefore_{};
  // The sum of the turns that have ended.
  std::atomic<Nanoseconds> ended_{};
  // The most that read() has returned.
  std::atomic<Nanoseconds> highest_{};
};

}  // namespace weft::hosting
