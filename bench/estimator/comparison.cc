#include "estimator/comparison.h"

#include "bench/interruption.h"
#include "estimator/simulation.h"

namespace weft::bench {
namespace {

Outcome meanOutcome(Workload workload, int seeds, Rule (*makeRule)()) {
  Outcome mean{.reactionMillis = 0};
  for (int run = 0; run < seeds; ++run, ++workload.seed) {
    throwIfInterrupted();
    const Outcome outcome = simulate(workload, makeRule());
    for (const auto figure : {&Outcome::p50Micros, &Outcome::p99Micros, &Outcome::coreSeconds,
                              &Outcome::changesPerSecond, &Outcome::reactionMillis}) {
      mean.*figure += outcome.*figure / seeds;
    }
  }
  return mean;
}

}  // namespace

Comparison compare(const Workload& workload, int seeds) {
  return {workload, meanOutcome(workload, seeds, baselineRule),
          meanOutcome(workload, seeds, defaultRule)};
}

std::vector<Ratio> ratiosOf(const Comparison& comparison) {
  const auto ratio = [&](double Outcome::*figure) {
    return comparison.byDefault.*figure / comparison.baseline.*figure;
  };
  const Trace& trace = comparison.workload.trace;
  return {
      {"p99_ratio", "p99", 1, true, ratio(&Outcome::p99Micros)},
      {"core_seconds_ratio", "core-seconds", 1.05, true, ratio(&Outcome::coreSeconds)},
      {"reaction_ratio", "reaction", 1.0 / 3, trace.coresAfterStep != 0,
       ratio(&Outcome::reactionMillis)},
      // The baseline oscillates: it changes the count at most of its ticks.
      {"changes_ratio", "changes", 0.1, trace.steady, ratio(&Outcome::changesPerSecond)},
  };
}

}  // namespace weft::bench
