// The daemon's types for time. Code in decide/ is told the time, and never reads the clock.
#pragma once

#include <chrono>
#include <cstdint>

namespace weft::arbiter {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;

inline constexpr TimePoint kNever = TimePoint::max();

// `duration` is not negative.
inline std::uint64_t nanosecondsOf(Duration duration) {
  return static_cast<std::uint64_t>(duration / std::chrono::nanoseconds(1));
}

}  // namespace weft::arbiter
