// The default rule against the baseline, and the targets that it is held to.
#pragma once

#include <string>
#include <vector>

#include "bench/vocabulary.h"
#include "estimator/outcome.h"
#include "estimator/scenario.h"

namespace weft::bench {

struct Comparison {
  Scenario scenario;
  // One per seed.
  std::vector<Outcome> baseline;
  std::vector<Outcome> byDefault;
};

// Simulates both rules on the same requests, for `seeds` seeds from the scenario's up.
Comparison compare(const Scenario& scenario, int seeds);

Samples samplesOf(const std::vector<Outcome>& outcomes, double Outcome::*figure);

// The default's figure over the baseline's, seed by seed.
struct Ratio {
  std::string key;
  std::string heading;
  // The highest value that meets the target.
  double target = 0;
  // False if the target is for another kind of trace.
  bool applies = true;
  Figure value;

  bool isMissed() const { return applies && !(value.median <= target); }
};

// The same ones, in the same order, for every comparison.
std::vector<Ratio> ratiosOf(const Comparison& comparison);

}  // namespace weft::bench
