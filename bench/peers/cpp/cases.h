// The parts of the cases that kernel threads and fibers have in common.
#pragma once

#include <sched.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "support/cpu_list.h"
#include "support/error.h"
#include "support/statistics.h"

namespace weft::peers {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

struct Run {
  std::string name;
  int cpuA = 0;
  int cpuB = 0;
  Clock::duration duration{};
};

// The case's figure, or nothing if there is no such case. Threads may be left running.
std::optional<double> runWithThreads(const Run& run);
std::optional<double> runWithFibers(const Run& run);

// Between two samples of a latency; enough for the other side to be waiting again.
inline constexpr auto kPause = 20us;
inline constexpr int kChainsPerCore = 3;

inline void pinTo(const support::CpuList& cpus) {
  if (!support::setAffinity(cpus)) support::throwErrno("cannot use the CPUs");
}

inline double nanoseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::nano>(duration).count();
}

inline void spinFor(Clock::duration duration) {
  for (const auto end = Clock::now() + duration; Clock::now() < end;) {
  }
}

// Carries the time at which one thread ran to another that spins for it.
class alignas(128) Stamp {
 public:
  void set() { time_.store(Clock::now(), std::memory_order_release); }
  Clock::time_point await() {
    while (time_.load(std::memory_order_acquire) == Clock::time_point()) {
    }
    return time_.exchange({});
  }

 private:
  std::atomic<Clock::time_point> time_;
};

// Counts finished threads, without a cache line that both cores write. A case owns it. The threads
// on both cores add to it while their creator reads it.
class Completions {
 public:
  explicit Completions(const Run& run) : cpuA_(run.cpuA) {}
  void add() { ++perCore_[::sched_getcpu() == cpuA_ ? 0 : 1].count; }
  std::uint64_t total() const { return perCore_[0].count + perCore_[1].count; }
  double millionsPerSecond() const {
    return static_cast<double>(total()) * 1000 / nanoseconds(Clock::now() - start_);
  }

 private:
  struct alignas(128) Counter {
    std::atomic<std::uint64_t> count = 0;
  };
  int cpuA_;
  Clock::time_point start_ = Clock::now();
  Counter perCore_[2];
};

// The two sides of the case that times a condition variable. It lives as long as the process. One
// thread waits in it for ever, and a thread on the other core notifies that one.
template <typename Mutex, typename ConditionVariable>
class NotifyCase {
 public:
  [[noreturn]] void waitForever() {
    for (std::unique_lock lock(mutex_);; ready_ = false) {
      condition_.wait(lock, [this] { return ready_; });
      woken_.set();
    }
  }

  double measure(Clock::duration duration) {
    support::Samples samples;
    for (const auto end = Clock::now() + duration; Clock::now() < end;) {
      spinFor(kPause);
      {
        const std::lock_guard lock(mutex_);
        ready_ = true;
      }
      const auto start = Clock::now();
      condition_.notify_one();
      samples.push_back(nanoseconds(woken_.await() - start));
    }
    return support::median(samples);
  }

 private:
  Mutex mutex_;
  ConditionVariable condition_;
  bool ready_ = false;
  Stamp woken_;
};

template <typename Yield>
double nanosecondsPerCall(Clock::duration duration, Yield yield) {
  constexpr int kCallsPerClockRead = 256;
  const auto start = Clock::now();
  double calls = 0;
  for (; Clock::now() < start + duration; calls += kCallsPerClockRead) {
    for (int call = 0; call < kCallsPerClockRead; ++call) yield();
  }
  return nanoseconds(Clock::now() - start) / calls;
}

// Creates children through `spawn` as fast as it can, and yields while `backlog` are unfinished.
template <typename Spawn, typename Yield>
double fanOut(const Run& run, std::uint64_t backlog, Spawn spawn, Yield yield) {
  static Completions completions(run);
  std::uint64_t created = 0;
  for (const auto end = Clock::now() + run.duration; Clock::now() < end;) {
    const auto limit = completions.total() + backlog;
    if (created == limit) yield();
    for (; created < limit; ++created) {
      spawn([] {
        spinFor(1us);
        completions.add();
      });
    }
  }
  return completions.millionsPerSecond();
}

}  // namespace weft::peers
