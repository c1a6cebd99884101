// The daemon's types for time. Code in decide/ is told the time, and never reads the clock.
#pragma once

#include <chrono>

namespace weft::arbiter {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;

inline constexpr TimePoint kNever = TimePoint::max();

}  // namespace weft::arbiter
