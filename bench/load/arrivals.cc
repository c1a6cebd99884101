#include "bench/arrivals.h"

namespace weft::bench {

using std::chrono::nanoseconds;

nanoseconds durationOf(const LoadProfile& profile) {
  nanoseconds total{};
  for (const auto& step : profile) total += step.duration;
  return total;
}

std::optional<nanoseconds> Arrivals::next() {
  for (; step_ < profile_.size(); ++step_) {
    const auto& [rate, duration] = profile_[step_];
    if (rate > 0) {
      intoStep_ += std::chrono::duration<double>(std::exponential_distribution(rate)(random_));
      if (intoStep_ < duration) {
        return stepStart_ + std::chrono::duration_cast<nanoseconds>(intoStep_);
      }
    }
    // The process has no memory, so a gap that overshoots the step can simply be dropped.
    stepStart_ += duration;
    intoStep_ = {};
  }
  return std::nullopt;
}

}  // namespace weft::bench
