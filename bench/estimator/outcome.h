// What a run, simulated or real, is judged by.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "estimator/scenario.h"

namespace weft::bench {

struct Outcome {
  // From a request's arrival to its end.
  double p50Micros = 0;
  double p99Micros = 0;
  double coreSeconds = 0;
  // Grants and releases.
  double changesPerSecond = 0;
  // From the trace's step until enough cores were held. NaN without a step, or if they never were.
  double reactionMillis = std::numeric_limits<double>::quiet_NaN();
};

// Sums up a run, without its warm-up. Times count from the start of the trace. The simulation or
// the real run owns it, and calls it from one thread.
class Recorder {
 public:
  explicit Recorder(const Trace& trace);

  void requestEnded(Seconds arrival, Seconds now);
  // Calls must come in order of time.
  void coresChanged(int held, Seconds now);

  Outcome outcome() const;

 private:
  double latencyAt(double percent) const;
  double measuredTime(Seconds from, Seconds to) const;

  const Trace& trace_;
  const Seconds end_;
  // Latencies, in buckets of equal ratio: a run has too many to keep.
  std::vector<std::int64_t> histogram_;
  std::int64_t requests_ = 0;
  int held_ = 0;
  Seconds heldSince_{};
  Outcome partial_;
};

}  // namespace weft::bench
