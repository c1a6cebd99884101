// What an application says about its own load. docs/protocol.md describes the layout.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>

namespace weft::arbiter {

// The client overwrites it in a page of its own, and the arbiter copies it when it is asked for
// its status. Neither waits for or wakes the other: a copy that met a write has the wrong sum.
struct LoadRecord {
  // The averages are in these parts of one.
  static constexpr double kScale = 1e6;
  // A sample's weight in the averages falls to 1/e in this time.
  static constexpr std::chrono::duration<double> kMemory{0.5};

  // The weight left to the averages after `age`.
  static double weightAfter(std::chrono::duration<double> age) { return std::exp(-age / kMemory); }

  std::uint64_t expectedSum() const {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
    std::uint64_t result = 1;
    for (const auto word : {writtenAt, busyTime, coresBeyondRequest, cores, busy, runnable}) {
      result = result * kOdd + word;
    }
    return result;
  }

  // Nanoseconds of CLOCK_MONOTONIC.
  std::uint64_t writtenAt = 0;
  // These two are those of the last Load.
  std::uint64_t busyTime = 0;
  std::uint64_t coresBeyondRequest = 0;
  // Moving averages: the cores to run on, at least one; the busy ones; the runnable threads.
  std::uint64_t cores = 0;
  std::uint64_t busy = 0;
  std::uint64_t runnable = 0;
  std::uint64_t sum = 0;
};
static_assert(sizeof(LoadRecord) == 56);

}  // namespace weft::arbiter
