#include "cores/spin_advisor.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using detail::SpinAdvisor;
using Gaps = std::function<std::chrono::nanoseconds()>;

// The share of the next `count` gaps in which it spins.
double shareOfSpins(SpinAdvisor& advisor, const Gaps& gaps, int count = 20'000) {
  int spins = 0;
  for (int index = 0; index < count; ++index) {
    spins += advisor.beginGap() > 0ns ? 1 : 0;
    advisor.endGap(gaps());
  }
  return static_cast<double>(spins) / count;
}

Gaps randomGaps(std::chrono::nanoseconds mean) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the test must repeat.
  return [mean, random = std::mt19937(1)]() mutable {
    return std::chrono::round<std::chrono::nanoseconds>(mean *
                                                        std::exponential_distribution<>()(random));
  };
}

TEST(SpinAdvisor, SpinsThroughGapsThatCostLessThanASleep) {
  SpinAdvisor advisor;
  EXPECT_GT(shareOfSpins(advisor, randomGaps(SpinAdvisor::kSleepCost / 4)), 0.95);
}

TEST(SpinAdvisor, LeavesLongerGapsToOthers) {
  for (const int times : {3, 5, 100}) {
    SpinAdvisor advisor;
    EXPECT_LT(shareOfSpins(advisor, randomGaps(times * SpinAdvisor::kSleepCost)), 0.02) << times;
  }
}

TEST(SpinAdvisor, FollowsAChangeEachWay) {
  SpinAdvisor advisor;
  const Gaps brief = [] { return 2us; };
  const Gaps ample = [] { return 1ms; };
  shareOfSpins(advisor, ample);
  shareOfSpins(advisor, brief, 2000);
  EXPECT_EQ(shareOfSpins(advisor, brief), 1);
  shareOfSpins(advisor, ample, 20);
  EXPECT_EQ(shareOfSpins(advisor, ample, 100), 0);
}

TEST(SpinAdvisor, WorkThatWasAlreadyThereIsNoReasonToSpin) {
  SpinAdvisor advisor;
  int turn = 0;
  EXPECT_LT(shareOfSpins(advisor, [&] { return ++turn % 4 == 0 ? 100us : 0us; }), 0.05);
}

}  // namespace
}  // namespace weft::test
