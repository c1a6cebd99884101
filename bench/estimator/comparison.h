// The default rule against the baseline, and the targets that it is held to.
#pragma once

#include <string>
#include <vector>

#include "estimator/outcome.h"
#include "estimator/workload.h"

namespace weft::bench {

struct Comparison {
  Workload workload;
  Outcome baseline;
  Outcome byDefault;
};

// Simulates both rules on the same requests, for `seeds` seeds from the workload's up. The outcomes
// are means over them.
Comparison compare(const Workload& workload, int seeds);

// The default's figure over the baseline's.
struct Ratio {
  std::string key;
  std::string heading;
  // The most that it may be.
  double target = 0;
  // False if the target is for another kind of trace.
  bool applies = true;
  double value = 0;

  bool isMissed() const { return applies && !(value <= target); }
};

// The same ones, in the same order, for every comparison.
std::vector<Ratio> ratiosOf(const Comparison& comparison);

}  // namespace weft::bench
