#include "testbed/arrivals.h"

#include <cmath>

namespace weft::testbed {

using std::chrono::nanoseconds;

nanoseconds durationOf(const LoadProfile& profile) {
  nanoseconds total{};
  for (const auto& step : profile) total += step.duration;
  return total;
}

double paretoAt(double quantile, double shape) {
  return (std::pow(1 - quantile, -shape) - 1) / shape;
}

double Arrivals::nextGap(double rate) {
  if (gaps_ == Gaps::kExponential) return std::exponential_distribution(rate)(random_);
  constexpr double kShape = 0.154971;
  // Its mean is 1 / (1 - shape).
  return paretoAt(std::uniform_real_distribution()(random_), kShape) * (1 - kShape) / rate;
}

std::optional<nanoseconds> Arrivals::next() {
  for (; step_ < profile_.size(); ++step_) {
    const auto& [rate, duration] = profile_[step_];
    if (rate > 0) {
      intoStep_ += std::chrono::duration<double>(nextGap(rate));
      if (intoStep_ < duration) {
        return stepStart_ + std::chrono::duration_cast<nanoseconds>(intoStep_);
      }
    }
    // A gap that overshoots the step is dropped, which for exponential gaps changes nothing.
    stepStart_ += duration;
    intoStep_ = {};
  }
  return std::nullopt;
}

}  // namespace weft::testbed
