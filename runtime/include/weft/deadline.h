#pragma once

#include <chrono>

// For the headers of all calls that wait.
#include "weft/detail/errno_address.h"

namespace weft {

// When a wait gives up. It converts from any std::chrono duration (counted from now) or time
// point. It is kept on the monotonic clock, so setting the wall clock later does not move it.
//
// A call whose deadline has passed need not let other threads run, so a loop of them must yield().
//
// A call that waits also takes a std::stop_token after its deadline, and a stop request ends the
// wait as the deadline would. If the stop was requested beforehand, a call that takes something (a
// lock, a permit, a signal, a value or room in a channel) fails even if it could have had it. One
// that only watches, such as join(), still reports what has already happened.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  // Never.
  constexpr Deadline() = default;

  constexpr Deadline(Clock::time_point time) : time_(time) {}

  template <typename Rep, typename Period>
  Deadline(std::chrono::duration<Rep, Period> timeout) {
    // Compared as floating point, so that hours::max() means never instead of overflowing.
    constexpr std::chrono::duration<double> kCentury = std::chrono::years(100);
    if (timeout <= timeout.zero()) {
      time_ = Clock::time_point();
    } else if (timeout < kCentury) {
      time_ = Clock::now() + std::chrono::ceil<Clock::duration>(timeout);
    }
  }

  template <typename OtherClock, typename Duration>
  Deadline(std::chrono::time_point<OtherClock, Duration> time)
      : Deadline(std::chrono::duration<long double>(time.time_since_epoch()) -
                 OtherClock::now().time_since_epoch()) {}

  constexpr Clock::time_point time() const { return time_; }
  constexpr bool isNever() const { return time_ == Clock::time_point::max(); }
  bool hasPassed() const { return !isNever() && Clock::now() >= time_; }

 private:
  Clock::time_point time_ = Clock::time_point::max();
};

}  // namespace weft
