// What the cores have been doing. The counters are always on.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <span>
#include <vector>

#include "weft/detail/export.h"

namespace weft {

// One of the runtime's kernel threads. Those from 1 up run while they hold a core, which need not
// be the same CPU each time.
using CoreId = int;

// The kernel thread that holds no core. It runs the threads that have none to go to, on the
// process's ordinary CPUs, and sleeps when idle.
inline constexpr CoreId kSharedCore = 0;

// The kernel thread that runs kBackgroundClass, on those same CPUs.
inline constexpr CoreId kBackgroundCore = -2;

inline constexpr CoreId kNoCore = -1;

// Totals since the runtime started. Subtract an earlier reading to get those of an interval.
struct Statistics {
  // Time for which the cores were held, and the part of it with no thread to run.
  std::chrono::nanoseconds totalTime{};
  std::chrono::nanoseconds idleTime{};
  // Busy time, multiplied by the number of threads that were taking turns on the core.
  std::chrono::nanoseconds weightedLoadedTime{};

  // Counted on the creator's core; plain kernel threads count on the shared core.
  std::int64_t threadsCreated = 0;
  std::int64_t threadsCompleted = 0;
  // Placements on these cores that raced with another and had to try again.
  std::int64_t contendedCreations = 0;
  // Turns that threads were given, and rounds over a core's threads that gave at least one.
  std::int64_t threadsRun = 0;
  std::int64_t passes = 0;
  // Threads that these cores took over from a stalled one.
  std::int64_t threadsTakenOver = 0;
  // How often a core was granted and released.
  std::int64_t coreIncrements = 0;
  std::int64_t coreDecrements = 0;
  // While the policy watches a latency: how many were seen, and how many were over its target.
  std::int64_t latencySamples = 0;
  std::int64_t latenciesOverTarget = 0;
  // Later releases take new totals from here, so that the size stays the same.
  std::array<std::int64_t, 7> reserved{};

  // The busy share of the time, from 0 to 1.
  double utilization() const { return std::min(perTotalTime(totalTime - idleTime), 1.0); }
  // The average number of runnable threads per core.
  double loadFactor() const { return perTotalTime(weightedLoadedTime); }

  WEFT_API Statistics& operator+=(const Statistics& other);
  WEFT_API Statistics operator-(const Statistics& earlier) const;

 private:
  double perTotalTime(std::chrono::duration<double> time) const {
    return totalTime.count() > 0 ? std::max(time / totalTime, 0.0) : 0.0;
  }
};

// These three may be called on any thread, and throw std::logic_error if no runtime is running.

// The sum over all cores, the shared and background ones included.
WEFT_API Statistics statistics();
// The sum over `cores`. Throws std::out_of_range for an id that the runtime does not have.
WEFT_API Statistics statistics(std::span<const CoreId> cores);
// The dedicated cores that are held at present.
WEFT_API std::vector<CoreId> heldCores();

// Where the caller runs until it next yields or waits; kNoCore on a plain kernel thread.
WEFT_API CoreId currentCore() noexcept;

// Tells a policy that watches LatencySource::kReported how long one request took. It costs a few
// nanoseconds, and does nothing under any other policy or without a runtime.
WEFT_API void reportLatency(std::chrono::nanoseconds latency) noexcept;

}  // namespace weft
