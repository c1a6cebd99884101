#include "estimator/rules.h"

#include <map>

namespace weft::bench {

Rule baselineRule() {
  constexpr double kLoadFactor = 1.5;
  constexpr double kHysteresis = 0.09;
  return [addedAt = std::map<int, double>()](const LoadSample& sample) mutable {
    if (sample.loadFactor >= kLoadFactor) {
      addedAt[sample.cores + 1] = sample.utilization;
      return sample.cores + 1;
    }
    const bool spare = sample.utilization < addedAt[sample.cores] - kHysteresis;
    return spare ? sample.cores - 1 : sample.cores;
  };
}

Rule defaultRule() {
  return [estimator = CoreEstimator()](const LoadSample& sample) mutable {
    return estimator.update(sample);
  };
}

}  // namespace weft::bench
