// While the application holds at least one core, each sample goes through three steps:
//
// 1. coresNeeded() turns it into a "need": the number of cores, with a fraction, that would have
//    met the target load factor. Unlike the load factor, the need hardly depends on how many cores
//    are held, so it can be averaged across changes in their number.
// 2. observe() averages the need over five spans of time, and measures how noisy it is.
// 3. choose() goes by the longest average, unless a shorter one differs from it by more than noise
//    explains. So a large change is acted on after one sample, and a small one once it is certain.
//
// needsAnyCore() decides between no core and one.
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
// One step asks for at most this multiple of the cores held. When all slots are taken, the load
// factor stops growing, so it no longer shows how many cores are missing.
constexpr double kMostGrowth = 4;
// The estimator gives no core back if that would leave the others busier than this. It matters for
// work that never queues, such as one long thread for each core.
constexpr double kMostUtilization = 0.9;

// The spans of the five averages, in seconds.
constexpr std::array kSpans{0.005, 0.015, 0.045, 0.135, 0.4};

// By how many standard errors a shorter average must differ from the longest to count as a change
// in load. A jump is a rise in a single sample; it needs the most, because single samples have the
// most outliers. A rise needs fewer than a fall, because missing a rise costs more.
constexpr double kJumpErrors = 4;
constexpr double kRiseErrors = 2.75;
constexpr double kFallErrors = 3.5;
// A gradual rise continues while it is being detected, so its need is raised by this share.
constexpr double kRiseLead = 0.05;

// The first estimate of the noise is what requests of about 200 us cause, and weighs as much as a
// few samples. The upper limit is a little above what 1 ms requests cause, so that the estimator
// follows a load that swings more widely, instead of taking the swings for noise.
constexpr double kFirstNoise = 0.02;
constexpr double kFirstNoiseSeconds = 0.02;
constexpr double kMostNoise = 0.08;
constexpr double kNoiseSpan = 0.25;
// A sample's "surprise" is its distance from the recent average. So that a change in load does not
// count as noise, the surprise is capped at kMostSurprise times the present noise. kLeastSurprise
// is added to that cap, or an estimate of zero could never grow.
constexpr double kMostSurprise = 2;
constexpr double kLeastSurprise = 0.001;

// After a jump, the need is lowered by this share, which fades over kDiscountSeconds. The jump may
// be a short burst. Its tail latency comes from the queue at its start, which more cores cannot
// undo.
constexpr double kJumpDiscount = 0.06;
constexpr double kDiscountSeconds = 0.3;

// The first core is asked for when two of the last four samples show this much work. One sample
// is not enough, because being preempted looks like work.
constexpr double kWorkUtilization = 0.10;
constexpr unsigned kLastFour = 0b1111;

// The last core is given back after a window in which it was under 1% busy. That is far below
// kWorkUtilization, because the same load takes much less CPU time on a core that never sleeps.
constexpr auto kQuietWindow = 200ms;
constexpr double kQuietUtilization = 0.01;

// With two random choices, the number of waiting threads per core goes with about the cube of
// utilisation. Multiplying the cores by k therefore gives a load factor of busy/k + waiting/k^3.
double coresNeeded(const LoadSample& sample, double target) {
  // A utilisation above the cores held means that cores which have since left did part of the work.
  // Count those too, but not the shared core, which accounts for up to 1.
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

// Adds a value that lasted `seconds` to `average`. That is a plain mean until it covers `span`
// seconds, and an exponential moving average from then on.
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
  // A single empty interval, infinity or NaN would spoil the averages for good.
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
  // Compare with the average of a few samples, not with the last one, because long requests make
  // consecutive samples alike. With Poisson arrivals the noise grows with the square root of the
  // need, so scale it to a need of one core.
  const double recent = needs_[1].value;
  const double surprise =
      std::abs(need - recent) * std::sqrt(seconds / std::max((need + recent) / 2, 1.0));
  // The mean of the capped surprises, times this factor, approximates a standard deviation.
  constexpr double kToStandard = 1.2;
  blend(noise_, std::min(kToStandard * surprise, kMostSurprise * noise_.value + kLeastSurprise),
        seconds, kNoiseSpan);
  noise_.value = std::min(noise_.value, kMostNoise);
}

double CoreEstimator::choose(int held) {
  // At or below this need, a core can be given back.
  const double spareBelow = (held - 1) * (1 - options_.hysteresis);
  for (auto shorter = needs_.begin(); shorter != needs_.end() - 1; ++shorter) {
    const bool single = shorter == needs_.begin();
    const double error = errorOf(*shorter);
    const double rise = shorter->value - needs_.back().value;
    if (rise <= (single ? kJumpErrors : kRiseErrors) * error && -rise <= kFallErrors * error) {
      continue;
    }
    const double need = shorter->value * (rise > 0 && !single ? 1 + kRiseLead : 1);
    // The load has changed, so restart the longer averages from this one. A single sample gets no
    // weight in them, because it mixes the old load with the backlog that the jump has caused.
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
