// From one core up, each sample goes through three steps:
//
// 1. coresNeeded() turns it into a need: the cores that would have met the target load factor.
//    Unlike the load factor, the need hardly depends on how many cores are held, so it can be
//    averaged across changes in their number.
// 2. observe() averages the need over five spans, and measures its noise.
// 3. choose() follows the longest average, unless a shorter one has left it by more than noise
//    explains. So a large change is acted on after one sample, and a small one once it is certain.
//
// The constants were chosen with `weft-bench estimator`.

#include "weft/core_estimator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <string>

namespace weft {
namespace {

using namespace std::chrono_literals;

// A core has this many slots, so a higher target would never be reached.
constexpr double kHighestLoadFactor = 56;
// Full cores cannot show by how much they are too few.
constexpr double kMostGrowth = 4;
// Work that never queues, such as one long thread per core, is not packed tighter than this.
constexpr double kMostUtilization = 0.9;

// Of the averages, in seconds.
constexpr std::array kSpans{0.005, 0.015, 0.045, 0.135, 0.4};

// How many standard errors make a change in load. A single sample has the heaviest tail, and a rise
// that is missed costs more than a fall.
constexpr double kJumpErrors = 4;
constexpr double kRiseErrors = 2.75;
constexpr double kFallErrors = 3.5;
// A gradual rise goes on while it is being detected, so it is given this share more.
constexpr double kRiseLead = 0.05;

// Noise starts as that of requests of about 200 us, with the weight of a few samples. Its limit is
// a little above that of 1 ms requests: a load that swings more widely is followed, not averaged.
constexpr double kFirstNoise = 0.02;
constexpr double kFirstNoiseSeconds = 0.02;
constexpr double kMostNoise = 0.08;
constexpr double kNoiseSpan = 0.25;
// A change in load is not noise, so a sample counts as at most this multiple of the noise, plus a
// little to get away from zero.
constexpr double kMostSurprise = 2;
constexpr double kLeastSurprise = 0.001;

// A load that has just jumped may be a burst, whose tail latency was settled by the queue at its
// start. It gets the last few percent of its cores only if it lasts.
constexpr double kJumpDiscount = 0.06;
constexpr double kDiscountSeconds = 0.3;

// The first core is asked for when two of the last four samples show this much work. One sample
// is not enough, because being preempted looks like work.
constexpr double kWorkUtilization = 0.10;
constexpr unsigned kLastFour = 0b1111;

// It is given back after a window with under 1% of work. The gap is wide because the same load
// costs far less on a core that never sleeps.
constexpr auto kQuietWindow = 200ms;
constexpr double kQuietUtilization = 0.01;

// With two random choices, the number of waiting threads per core goes with about the cube of
// utilisation. Multiplying the cores by k therefore gives a load factor of busy/k + waiting/k^3.
double coresNeeded(const LoadSample& sample, double target) {
  // Cores that were taken away during the interval did part of the work; one may be the shared one.
  const double cores = std::max<double>(sample.cores, sample.utilization - 1);
  const double busy = std::min({sample.utilization / cores, sample.loadFactor, 1.0});
  const double waiting = sample.loadFactor - busy;
  double tooFew = 0;
  double enough = kMostGrowth;
  while (enough - tooFew > 1e-5) {
    const double k = (tooFew + enough) / 2;
    (busy / k + waiting / (k * k * k) > target ? tooFew : enough) = k;
  }
  return std::max(tooFew * cores, std::min(cores, sample.utilization / kMostUtilization));
}

// A plain mean until there is `span` of history, and a moving one from then on.
void blend(auto& average, double value, double seconds, double span) {
  average.seconds = std::min(average.seconds + seconds, std::max(span, seconds));
  average.value += (value - average.value) * seconds / average.seconds;
}

}  // namespace

CoreEstimator::CoreEstimator(const EstimatorOptions& options) : options_(options) {
  if (!(options.loadFactor > 0 && options.loadFactor < kHighestLoadFactor)) {
    throw std::invalid_argument("EstimatorOptions::loadFactor is " +
                                std::to_string(options.loadFactor) +
                                ", which no core can hold; choose a value above 0 and below 56");
  }
  if (!(options.hysteresis >= 0 && options.hysteresis < 1)) {
    throw std::invalid_argument("EstimatorOptions::hysteresis is " +
                                std::to_string(options.hysteresis) +
                                ", which is not a share; choose a value from 0 to below 1");
  }
}

int CoreEstimator::update(const LoadSample& sample) {
  const double seconds = std::chrono::duration<double>(sample.interval).count();
  // One such sample would spoil the averages for good.
  if (seconds <= 0 || !std::isfinite(sample.utilization + sample.loadFactor)) return sample.cores;

  const int least = needsAnyCore(sample) || sample.cores > 1 ? 1 : 0;
  if (sample.cores <= 0) {
    needs_ = {};
    return least;
  }
  observe(coresNeeded(sample, options_.loadFactor), seconds);
  const double held = sample.cores;
  const double occupied = std::min(held, sample.utilization / kMostUtilization);
  const double wanted = std::clamp(choose(sample.cores), occupied, kMostGrowth * held);
  return wanted > 1 ? static_cast<int>(std::ceil(wanted)) : least;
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

void CoreEstimator::observe(double need, double seconds) {
  if (noise_.seconds == 0) noise_ = {kFirstNoise, kFirstNoiseSeconds};
  if (needs_[1].seconds > 0) measureNoise(need, seconds);
  for (std::size_t index = 0; index < needs_.size(); ++index) {
    blend(needs_[index], need, seconds, kSpans[index]);
  }
  discount_ *= std::exp(-seconds / kDiscountSeconds);
}

void CoreEstimator::measureNoise(double need, double seconds) {
  // Measured against a few samples, not one, because long requests make neighbours alike. For
  // Poisson arrivals it goes with the root of the need.
  const double recent = needs_[1].value;
  const double surprise =
      std::abs(need - recent) * std::sqrt(seconds / std::max((need + recent) / 2, 1.0));
  // From a clipped mean deviation about a noisy mean to a standard deviation.
  constexpr double kToStandard = 1.2;
  blend(noise_, std::min(kToStandard * surprise, kMostSurprise * noise_.value + kLeastSurprise),
        seconds, kNoiseSpan);
  noise_.value = std::min(noise_.value, kMostNoise);
}

double CoreEstimator::choose(int held) {
  const double spareBelow = (held - 1) * (1 - options_.hysteresis);
  for (auto shorter = needs_.begin(); shorter != needs_.end() - 1; ++shorter) {
    const bool single = shorter == needs_.begin();
    const double error = errorOf(*shorter);
    const double rise = shorter->value - needs_.back().value;
    if (rise <= (single ? kJumpErrors : kRiseErrors) * error && -rise <= kFallErrors * error) {
      continue;
    }
    const double need = shorter->value * (rise > 0 && !single ? 1 + kRiseLead : 1);
    // The sample that shows a jump is part old load and part backlog, so it is used only once.
    std::fill(shorter, needs_.end(), Average{shorter->value, single ? 0 : shorter->seconds});
    if (single) discount_ = kJumpDiscount;
    return need > held || need <= spareBelow ? need : held;
  }
  const double need = needs_.back().value * (1 - discount_);
  const double error = errorOf(needs_.back());
  return need - error > held || need + error <= spareBelow ? need : held;
}

double CoreEstimator::errorOf(const Average& average) const {
  return noise_.value * std::sqrt(std::max(needs_.back().value, 1.0) / average.seconds);
}

}  // namespace weft
