#include <gtest/gtest.h>

#include <cmath>

#include "estimator/comparison.h"
#include "estimator/simulation.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kSeed = 101;

Rule always(int cores) {
  return [cores](const LoadSample&) { return cores; };
}

TEST(EstimatorSimulation, MeetsTheTargetsOnSixteenCores) {
  for (const Trace& trace : standardTraces(16)) {
    for (const Ratio& ratio : ratiosOf(compare({16, trace, 100us, kSeed}, 6))) {
      EXPECT_FALSE(ratio.isMissed())
          << trace.name << ": " << ratio.heading << " " << ratio.value.median;
    }
  }
}

TEST(EstimatorSimulation, MeetsTheTargetsForAStepOnALargeMachine) {
  const Comparison comparison = compare({128, stepTrace(128), 400us, kSeed}, 1);
  for (const Ratio& ratio : ratiosOf(comparison)) {
    EXPECT_FALSE(ratio.isMissed()) << ratio.heading << " " << ratio.value.median;
  }
  // The baseline adds a core per tick, from about 14 to 90.
  EXPECT_NEAR(comparison.baseline[0].reactionMillis, 5 * (90 - 14), 20);
}

TEST(EstimatorSimulation, DependsOnTheSeedAlone) {
  const auto coreSeconds = [](std::uint64_t seed) {
    return simulate({16, burstTrace(16), 1ms, seed}, defaultRule()).coreSeconds;
  };
  EXPECT_EQ(coreSeconds(1), coreSeconds(1));
  EXPECT_NE(coreSeconds(1), coreSeconds(2));
}

// In an M/M/1 queue that is half busy, latency is exponential with a mean of two service times.
// Slot order is not quite first come, first served, which lengthens the tail.
TEST(EstimatorSimulation, AgreesWithQueueingTheoryOnOneCore) {
  double utilization = 0;
  int samples = 0;
  const Outcome outcome = simulate({1, steadyTrace(1), 10us, kSeed}, [&](const LoadSample& sample) {
    utilization += sample.utilization;
    ++samples;
    return 1;
  });
  EXPECT_NEAR(utilization / samples, 0.5, 0.01);
  EXPECT_NEAR(outcome.p50Micros, 20 * std::log(2), 1.5);
  EXPECT_GT(outcome.p99Micros, 0.95 * 20 * std::log(100));
  EXPECT_LT(outcome.p99Micros, 1.25 * 20 * std::log(100));
}

TEST(EstimatorSimulation, GrantsNoMoreThanTheMachineHas) {
  const Outcome outcome = simulate({4, steadyTrace(4), 1ms, kSeed}, always(100));
  EXPECT_NEAR(outcome.coreSeconds, 4 * 2, 1e-6);
  EXPECT_EQ(outcome.changesPerSecond, 0);
}

// Twice the work that the cores can do: the last request waits about as long as the trace lasted.
TEST(EstimatorSimulation, KeepsInTheBacklogWhatFindsNoSlot) {
  const Trace trace = steadyTrace(8);
  const Outcome outcome = simulate({8, trace, 100us, kSeed}, always(2));
  EXPECT_NEAR(outcome.p99Micros / 1e6, Seconds(durationOf(trace.load)).count(), 0.15);
}

TEST(EstimatorSimulation, CountsAStepThatIsNeverMetAsAMiss) {
  Comparison comparison = compare({16, stepTrace(16), 1ms, kSeed}, 3);
  comparison.byDefault[0].reactionMillis = simulate(comparison.scenario, always(11)).reactionMillis;
  for (const Ratio& ratio : ratiosOf(comparison)) {
    if (ratio.heading == "reaction") {
      EXPECT_TRUE(ratio.isMissed());
    }
  }
  EXPECT_TRUE(std::isnan(comparison.byDefault[0].reactionMillis));
}

}  // namespace
}  // namespace weft::bench
