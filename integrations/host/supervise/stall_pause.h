#pragma once

#include <algorithm>
#include <chrono>

namespace weft::host {

// Says how long the workers stay on their own kernel threads after one of them has kept the others
// from running. A server in which that happens often is better off there, so the pause doubles each
// time, and starts anew after a calm spell. It is a plain value, which the Supervisor owns.
class StallPause {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds kShortest{50};
  static constexpr std::chrono::seconds kLongest{60};

  void noteStall(Clock::time_point now) {
    if (isOn(now)) return;
    const bool wasCalm = now - end_ > kCalmPauses * length_;
    length_ = wasCalm ? kShortest : std::min<Clock::duration>(2 * length_, kLongest);
    end_ = now + length_;
  }

  bool isOn(Clock::time_point now) const { return now < end_; }
  Clock::time_point end() const { return end_; }
  Clock::duration length() const { return length_; }

 private:
  // A spell is calm if it lasts this many times the last pause.
  static constexpr int kCalmPauses = 40;

  Clock::time_point end_;
  Clock::duration length_{};
};

}  // namespace weft::host
