#pragma once

#include <chrono>

namespace weft::detail {

// Learns whether a core that runs out of work should spin for a moment before it sleeps. It is
// pure: the lengths of past gaps go in, and advice comes out. Each Idler owns one.
//
// A sleep and its wake-up take about kSleepCost of the CPU's time, which no other task gets. A spin
// that meets new work saves that cost, less its own length. One that meets none is wasted. The
// advisor keeps a moving average of what its spins have saved, and spins while that is positive.
// For arrivals at random times, that is while the mean gap is shorter than kSleepCost.
//
// A gap that is slept through says little, because the wake-up lengthens it. So while spinning does
// not pay, the advisor still spins now and then, to notice when the gaps have become short.
class SpinAdvisor {
 public:
  using Duration = std::chrono::nanoseconds;

  static constexpr Duration kSleepCost = std::chrono::microseconds(10);
  static constexpr int kGapsPerTrial = 128;

  // How long to spin at most in the gap that begins now.
  Duration beginGap() {
    isSpinning_ = saving_ > Duration::zero() || ++gapsSinceTrial_ >= kGapsPerTrial;
    return isSpinning_ ? kSleepCost : Duration::zero();
  }

  // Call this before the next beginGap(). A length of zero says that the work was there at the
  // first look. The core would then not have slept in any case, so nothing is learnt.
  void endGap(Duration length) {
    if (!isSpinning_ || length <= Duration::zero()) return;
    gapsSinceTrial_ = 0;
    const Duration saved = length < kSleepCost ? kSleepCost - length : -kSleepCost;
    saving_ += (saved - saving_) / kGapsAveraged;
  }

 private:
  static constexpr int kGapsAveraged = 16;

  Duration saving_{};
  int gapsSinceTrial_ = 0;
  bool isSpinning_ = false;
};

}  // namespace weft::detail
