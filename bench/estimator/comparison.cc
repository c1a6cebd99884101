#include "estimator/comparison.h"

#include "estimator/simulation.h"
#include "support/interruption.h"

namespace weft::bench {

Comparison compare(const Scenario& scenario, int seeds) {
  Comparison comparison{scenario};
  for (Scenario seeded = scenario; seeds > 0; --seeds, ++seeded.seed) {
    throwIfInterrupted();
    comparison.baseline.push_back(simulate(seeded, baselineRule()));
    comparison.byDefault.push_back(simulate(seeded, defaultRule()));
  }
  return comparison;
}

Samples samplesOf(const std::vector<Outcome>& outcomes, double Outcome::*figure) {
  Samples samples;
  for (const Outcome& outcome : outcomes) samples.push_back(outcome.*figure);
  return samples;
}

std::vector<Ratio> ratiosOf(const Comparison& comparison) {
  const auto ratio = [&](double Outcome::*figure) {
    const Figure all = summarize(
        ratios(samplesOf(comparison.byDefault, figure), samplesOf(comparison.baseline, figure)));
    // If one seed never got enough cores after the step, the median of the others must not hide it.
    return all.samples == comparison.byDefault.size() ? all : Figure();
  };
  const Trace& trace = comparison.scenario.trace;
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
