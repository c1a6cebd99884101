#include "weft/core_estimator.h"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr double kGrowAtLoadFactor = 1.5;
constexpr double kHysteresis = 0.09;

// A burst can fill the queues while utilisation is near zero. Remembering that as the capacity
// would keep the core for ever, so cores count as able to carry at least this much each.
constexpr double kLeastCapacityPerCore = 0.2;

// The first core is asked for when two of the last four samples show this much work. One sample
// is not enough, because being preempted looks like work.
constexpr double kWorkUtilization = 0.10;
constexpr unsigned kLastFour = 0b1111;

// It is given back after a window with under 1% of work. The gap is wide because the same load
// costs far less on a core that never sleeps.
constexpr auto kQuietWindow = 200ms;
constexpr double kQuietUtilization = 0.01;

}  // namespace

int CoreEstimator::update(const LoadSample& sample) {
  const bool active = needsAnyCore(sample);
  const int cores = sample.cores;
  if (cores > 0 && sample.loadFactor >= kGrowAtLoadFactor) {
    capacity_.resize(std::max<std::size_t>(capacity_.size(), cores + 1));
    capacity_[cores] = sample.utilization;
    return cores + 1;
  }
  if (cores <= 1) return active ? 1 : 0;
  return sample.utilization < shrinkBelow(cores) ? cores - 1 : cores;
}

bool CoreEstimator::needsAnyCore(const LoadSample& sample) {
  recentWork_ = (recentWork_ << 1 | (sample.utilization >= kWorkUtilization ? 1 : 0)) & kLastFour;
  if (active_) {
    window_ += sample.interval;
    busyInWindow_ += sample.utilization * sample.interval;
    if (window_ >= kQuietWindow) {
      active_ = busyInWindow_ / window_ >= kQuietUtilization;
      window_ = busyInWindow_ = {};
    }
  }
  active_ = active_ || std::popcount(recentWork_) >= 2;
  return active_;
}

double CoreEstimator::shrinkBelow(int cores) const {
  const int fewer = cores - 1;
  const bool known = fewer < std::ssize(capacity_) && capacity_[fewer] > 0;
  const double capacity = known ? std::min<double>(capacity_[fewer], fewer) : fewer;
  return std::max(capacity, kLeastCapacityPerCore * fewer) - kHysteresis;
}

}  // namespace weft
