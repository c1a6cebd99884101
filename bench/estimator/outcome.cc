#include "estimator/outcome.h"

#include <algorithm>
#include <cmath>

namespace weft::bench {
namespace {

// Buckets 0.14% wide, from 1 us to over an hour.
constexpr int kBucketsPerDoubling = 512;
constexpr int kBuckets = 32 * kBucketsPerDoubling;

}  // namespace

Recorder::Recorder(const Trace& trace)
    : trace_(trace), end_(durationOf(trace.load)), histogram_(kBuckets) {}

void Recorder::requestEnded(Seconds arrival, Seconds now) {
  if (arrival < trace_.warmUp) return;
  const Seconds latency = now - arrival;
  const double bucket = std::log2(std::max(latency.count() * 1e6, 1.0)) * kBucketsPerDoubling;
  ++histogram_[std::min(static_cast<int>(bucket), kBuckets - 1)];
  ++requests_;
}

void Recorder::coresChanged(int held, Seconds now) {
  partial_.coreSeconds += held_ * measuredTime(heldSince_, now);
  if (now >= trace_.warmUp && now < end_) {
    partial_.changesPerSecond += std::abs(held - held_) / measuredTime({}, end_);
  }
  if (trace_.coresAfterStep != 0 && now >= trace_.stepAt && std::isnan(partial_.reactionMillis)) {
    if (held >= trace_.coresAfterStep)
      partial_.reactionMillis = (now - trace_.stepAt).count() * 1e3;
    if (held_ >= trace_.coresAfterStep) partial_.reactionMillis = 0;
  }
  held_ = held;
  heldSince_ = now;
}

Outcome Recorder::outcome() const {
  Outcome result = partial_;
  result.coreSeconds += held_ * measuredTime(heldSince_, end_);
  result.p50Micros = latencyAt(50);
  result.p99Micros = latencyAt(99);
  return result;
}

double Recorder::latencyAt(double percent) const {
  std::int64_t seen = 0;
  for (int bucket = 0; bucket < kBuckets && requests_ != 0; ++bucket) {
    seen += histogram_[bucket];
    if (100 * static_cast<double>(seen) >= percent * static_cast<double>(requests_)) {
      return std::exp2((bucket + 0.5) / kBucketsPerDoubling);
    }
  }
  return std::numeric_limits<double>::quiet_NaN();
}

double Recorder::measuredTime(Seconds from, Seconds to) const {
  return std::max((std::min(to, end_) - std::max(from, trace_.warmUp)).count(), 0.0);
}

}  // namespace weft::bench
