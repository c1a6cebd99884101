// How set-ups are compared: which rounds steal spoils, which are repeated, and which baseline
// counts.

#include <gtest/gtest.h>

#include "bench/steal_log.h"
#include "colocation/job_comparison.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using namespace setups;

const Steal kClean{.stolen = 0ms, .available = 4s};
const Steal kSpoiled{.stolen = 80ms, .available = 4s};

TEST(Steal, SpoilsTheTailAboveHalfAPercent) {
  EXPECT_DOUBLE_EQ(kSpoiled.percent(), 2);
  EXPECT_TRUE(kSpoiled.spoilsTail());
  EXPECT_FALSE(kClean.spoilsTail());
  EXPECT_FALSE((Steal{.stolen = 490ms, .available = 100s}).spoilsTail());
  EXPECT_TRUE((Steal{.stolen = 510ms, .available = 100s}).spoilsTail());
}

TEST(Steal, OfOneTickSpoilsNoRoundHoweverShort) {
  EXPECT_FALSE((Steal{.stolen = 10ms, .available = 200ms}).spoilsTail());
  EXPECT_TRUE((Steal{.stolen = 20ms, .available = 200ms}).spoilsTail());
  EXPECT_TRUE((Steal{.stolen = 10ms, .available = 200ms, .tick = 1ms}).spoilsTail());
}

TEST(Steal, ThatCannotBeReadSpoilsNothing) {
  EXPECT_FALSE((Steal{.stolen = Seconds(kNoValue), .available = 1s}).spoilsTail());
}

// Runs rounds whose steal follows `script`, and notes the number that each call was given.
StealLog runScript(int rounds, int mostRepeats, const std::vector<Steal>& script,
                   std::vector<int>& calls) {
  return repeatSpoiledRounds(rounds, mostRepeats, [&](int round) {
    calls.push_back(round);
    return script.at(calls.size() - 1);
  });
}

TEST(SpoiledRounds, AreRepeatedUnderTheirOwnNumber) {
  std::vector<int> calls;
  const auto log = runScript(3, 5, {kClean, kSpoiled, kSpoiled, kClean, kClean}, calls);
  EXPECT_EQ(calls, (std::vector{0, 1, 1, 1, 2}));
  EXPECT_EQ(log.repeated, 2);
  EXPECT_EQ(log.marked(), 0);
  EXPECT_EQ(log.describeRounds(), "0.0 0.0 0.0");
}

TEST(SpoiledRounds, AreKeptAndMarkedOnceTheRepeatsAreUsedUp) {
  std::vector<int> calls;
  const auto log = runScript(3, 1, {kSpoiled, kSpoiled, kClean, kSpoiled}, calls);
  EXPECT_EQ(calls, (std::vector{0, 0, 1, 2}));
  EXPECT_EQ(log.repeated, 1);
  EXPECT_EQ(log.marked(), 2);
  EXPECT_EQ(log.describeRounds(), "2.0* 0.0 2.0*");
}

Turn turnOf(double p99Us, double batchPerSecond) {
  return {.p99Us = p99Us, .batchPerSecond = batchPerSecond};
}

// cpu.idle has the better p99 and SCHED_IDLE the better throughput, but not in the last round.
JobComparison exampleComparison() {
  return {.compared = {kSchedIdle, kCpuIdle, kWeft},
          .rounds = {{turnOf(300, 10), turnOf(200, 8), turnOf(100, 9)},
                     {turnOf(600, 20), turnOf(400, 16), turnOf(200, 18)},
                     {turnOf(100, 30), turnOf(240, 60), turnOf(120, 27)}}};
}

TEST(Baseline, IsTheBetterByMedianInEachMeasure) {
  const auto comparison = exampleComparison();
  EXPECT_EQ(comparison.baseline(&Turn::p99Us), kCpuIdle);
  EXPECT_EQ(comparison.baseline(&Turn::batchPerSecond), kSchedIdle);
}

TEST(Baseline, StaysTheSameInEveryRoundAndRatiosCancelDrift) {
  const auto comparison = exampleComparison();
  const Figure tail = comparison.overBaseline(kWeft, &Turn::p99Us);
  EXPECT_DOUBLE_EQ(tail.lowest, 0.5);
  EXPECT_DOUBLE_EQ(tail.highest, 0.5);
  const Figure batch = comparison.overBaseline(kWeft, &Turn::batchPerSecond);
  EXPECT_DOUBLE_EQ(batch.lowest, 0.9);
  EXPECT_DOUBLE_EQ(batch.highest, 0.9);
}

TEST(Baseline, IsSchedIdleWhereCpuIdleWasNotMeasured) {
  const JobComparison comparison{.compared = {kWeft, kSchedIdle},
                                 .rounds = {{turnOf(100, 1), turnOf(400, 1)}}};
  EXPECT_DOUBLE_EQ(comparison.overBaseline(kWeft, &Turn::p99Us).median, 0.25);
}

}  // namespace
}  // namespace weft::bench
