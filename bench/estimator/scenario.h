// The loads that the estimator is judged on.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "bench/vocabulary.h"
#include "testbed/arrivals.h"

namespace weft::bench {

// How load varies over time. The profile's rates are in cores' worth of work, not requests.
struct Trace {
  std::string name;
  LoadProfile load;
  // The start of the profile, which brings the estimator to its first load and is not measured.
  Seconds warmUp{};
  // When the load steps up, and the fewest cores that then keep up with it; 0 if it has no step.
  Seconds stepAt{};
  int coresAfterStep = 0;
  bool steady = false;
};

// Each lasts about 2 s, in proportion to a machine of `cores` cores. The ramp and the step go from
// 7% of it to 70% and back. Bursts go from 20% to 60% for a quarter of the time.
Trace rampTrace(int cores);
Trace stepTrace(int cores);
Trace burstTrace(int cores, std::chrono::milliseconds burst = std::chrono::milliseconds(100));
Trace steadyTrace(int cores, double share = 0.5);
std::vector<Trace> standardTraces(int cores);

struct Scenario {
  // The most cores that can be held. One always is.
  int cores = 0;
  Trace trace;
  Seconds meanService{};
  std::uint64_t seed = 0;
};

struct Request {
  Seconds arrival{};
  Seconds service{};
};

// Generates a scenario's requests: Poisson arrivals with exponential service times, and the same
// ones every time. The simulation or the real run owns it, and calls it from one thread.
class Requests {
 public:
  explicit Requests(const Scenario& scenario);

  // Nothing after the trace's end.
  std::optional<Request> next();

 private:
  Arrivals arrivals_;
  std::mt19937_64 random_;
  std::exponential_distribution<> service_;
};

}  // namespace weft::bench
