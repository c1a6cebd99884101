#pragma once

#include <atomic>
#include <cstdint>

#include "os/kernel_wait.h"
#include "weft/core_policy.h"

namespace weft::detail {

// Says which latencies the policy wants counted, as asked for by CoreControl::watchLatency(). The
// Placer owns it, and any thread may call it. Its accesses are relaxed, since seeing a change late
// only costs a sample.
class LatencyWatch {
 public:
  void set(LatencySource source, Nanoseconds target) {
    target_.store(target, std::memory_order_relaxed);
    source_.store(static_cast<int>(source), std::memory_order_relaxed);
  }

  bool watches(LatencySource source) const {
    return source_.load(std::memory_order_relaxed) == static_cast<int>(source);
  }
  bool isOver(Nanoseconds latency) const {
    return latency > target_.load(std::memory_order_relaxed);
  }

  // The time, for one placement in eight while scheduling delay is watched; else kNever.
  // Background threads never count, since no further core would shorten their delay.
  Time stamp(ThreadClass threadClass) const {
    if (!watches(LatencySource::kSchedulingDelay) || threadClass == kBackgroundClass) [[likely]] {
      return kNever;
    }
    const Time now = Clock::now();
    const std::uint64_t hash = now.time_since_epoch().count() * 0x9e3779b97f4a7c15U;
    return hash >> 61 == 0 ? now : kNever;
  }

 private:
  std::atomic<int> source_{-1};
  std::atomic<Nanoseconds> target_{};
};

}  // namespace weft::detail
