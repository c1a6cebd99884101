#include "latency_controller.h"

#include <algorithm>
#include <cmath>

namespace weft::policies {
namespace {

using namespace std::chrono_literals;

// A window is full, and ends, once it has so many samples that the target allows this many misses.
// That is enough to tell half the allowed misses from all of them. It lasts at least
// kShortestWindow and at most kLongestWindow.
constexpr double kMissesPerWindow = 20;
constexpr auto kShortestWindow = 50ms;
constexpr auto kLongestWindow = 1s;

// Cores that are busier than this queue without bound, whatever the latencies say so far.
constexpr double kMostUtilizationPerCore = 0.9;
// Cores that are that busy and have this load factor are overloaded, and their number is doubled.
constexpr double kOverloadFactor = 4;

// Cores that stay that busy for this long without a single latency are taken to be stuck.
constexpr auto kLongestSilence = 20ms;

// With less queueing than this, relative to the busy time, another core would shorten nothing.
constexpr double kLeastQueueing = 0.001;

// A number of cores that failed is tried again once utilisation is down to this share of what it
// was then, or once the failure has expired, which takes between these two times.
constexpr double kHysteresis = 0.85;
constexpr auto kShortestMemory = 4s;
constexpr auto kLongestMemory = 256s;

}  // namespace

int LatencyController::update(const LoadSample& load, std::int64_t samples, std::int64_t misses) {
  now_ += load.interval;
  if (load.cores != cores_) {
    // The number of cores changed during this interval, so its samples say nothing about either
    // number. Start a new window.
    cores_ = load.cores;
    window_ = {};
    earlierExcess_ = 0;
    stuckFor_ = {};
    return wanted_;
  }
  window_.length += load.interval;
  window_.busy += load.utilization * load.interval;
  window_.queued += std::max(load.loadFactor * cores_ - load.utilization, 0.0) * load.interval;
  window_.samples += static_cast<double>(samples);
  window_.misses += static_cast<double>(misses);

  const double utilization = window_.busy / window_.length;
  const double allowed = allowedShare_ * window_.samples;
  const bool full = window_.length >= kLongestWindow ||
                    (window_.length >= kShortestWindow && allowed >= kMissesPerWindow);
  // Misses come in runs, so they scatter more than independent events would.
  const double excess = earlierExcess_ + window_.misses - allowed;
  const bool missed = excess > (full ? 0 : 3 * std::sqrt(allowed)) + 2;
  const bool coresWouldHelp = cores_ == 0 || window_.queued > kLeastQueueing * window_.busy;
  // Threads that are stuck report no latency at all. This goes by the latest intervals alone,
  // because the window may have begun long before.
  const bool looksStuck = samples == 0 &&
                          load.utilization > kMostUtilizationPerCore * std::max(cores_, 1) &&
                          (cores_ == 0 || load.loadFactor > 1 + kLeastQueueing);
  stuckFor_ = looksStuck ? stuckFor_ + Seconds(load.interval) : Seconds{};

  if (stuckFor_ >= kLongestSilence) {
    wanted_ = grow(load, load.utilization);
  } else if (missed && coresWouldHelp) {
    wanted_ = grow(load, utilization);
  } else if (full) {
    const bool roomToSpare = window_.misses <= allowed / 2 || !coresWouldHelp;
    const bool idle = window_.samples == 0 && utilization < 0.01;
    wanted_ = idle ? 0 : roomToSpare ? shrink(utilization) : cores_;
  } else {
    return wanted_;
  }
  window_ = {};
  earlierExcess_ = missed ? 0 : std::max(excess, 0.0);
  return wanted_;
}

int LatencyController::grow(const LoadSample& load, double utilization) {
  failures_.resize(std::max<std::size_t>(failures_.size(), cores_ + 1));
  Failure& failure = failures_[cores_];
  const Seconds age = now_ - failure.at;
  if (age > 2 * failure.rememberedFor) {
    failure.rememberedFor = kShortestMemory;
  } else if (age > failure.rememberedFor) {
    failure.rememberedFor = std::min<Seconds>(2 * failure.rememberedFor, kLongestMemory);
  }
  failure.at = now_;
  // If the target was missed with no core, record a utilisation of zero, so that the policy keeps
  // one core at any load. The shared core's utilisation cannot be compared with later readings,
  // because the same load takes less CPU time on a dedicated core.
  failure.utilization = cores_ == 0 ? 0 : utilization;
  const bool overloaded =
      load.loadFactor >= kOverloadFactor && load.utilization > kMostUtilizationPerCore * cores_;
  return std::max(cores_ + 1, overloaded ? 2 * cores_ : 0);
}

int LatencyController::shrink(double utilization) const {
  // Give back one core, or up to half of them if the rest would still be at most 50% busy.
  const int fewest = std::clamp(static_cast<int>(std::ceil(2 * utilization)), cores_ / 2,
                                std::max(cores_ - 1, cores_ / 2));
  int cores = cores_;
  for (; cores > fewest; --cores) {
    const int fewer = cores - 1;
    if (utilization > kMostUtilizationPerCore * std::max(fewer, 1)) break;
    if (fewer >= std::ssize(failures_)) continue;
    const Failure& failure = failures_[fewer];
    if (now_ - failure.at < failure.rememberedFor &&
        utilization > kHysteresis * failure.utilization) {
      break;
    }
  }
  return cores;
}

}  // namespace weft::policies
