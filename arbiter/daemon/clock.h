#pragma once

#include <algorithm>
#include <chrono>

namespace weft::arbiter {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;

inline constexpr TimePoint kNever = TimePoint::max();

// A rate limit. Spending runs up a debt, which passing time pays off; up to `burst` may be owed.
class Budget {
 public:
  explicit Budget(Duration burst) : burst_(burst) {}

  void spend(Duration cost, TimePoint now) { paidOff_ = std::max(paidOff_, now) + cost; }

  // When spending may go on. In the past, unless the limit has been passed.
  TimePoint readyAt() const { return paidOff_ - burst_; }

 private:
  Duration burst_;
  TimePoint paidOff_;
};

}  // namespace weft::arbiter
