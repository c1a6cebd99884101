// The guard's decisions, on made-up measurements.
#include "daemon/decide/busy_rules.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace weft::arbiter {
namespace {

Usage usage(double share, bool sleepless = false) { return {share, share, sleepless}; }

TEST(HolderRules, ABusyHolderGetsWindowsAndLosesThemBeforeItsCoreIsLentAgain) {
  HolderVerdict verdict;
  const auto after = [&](double share) { return verdict = judgeHolder(usage(share), verdict); };
  EXPECT_EQ(after(0.89), (HolderVerdict{false, false}));
  EXPECT_EQ(after(0.91), (HolderVerdict{true, true}));
  EXPECT_EQ(after(0.86), (HolderVerdict{true, true}));
  EXPECT_EQ(after(0.8), (HolderVerdict{true, false}));
  EXPECT_EQ(after(0.69), (HolderVerdict{false, false}));
}

TEST(HolderRules, AHolderThatNeverSleepsIsBusyThoughTheHypervisorTookItsTime) {
  EXPECT_EQ(judgeHolder(usage(0.3, true), {}), (HolderVerdict{true, true}));
  EXPECT_EQ(judgeHolder(usage(0.3), {}), HolderVerdict{});
}

class SharedRules : public testing::Test {
 protected:
  // Which threads are raised after one more period, as a string of 1 and 0.
  std::string review(bool lostTrack = false) {
    limit.review(threads, holders, lostTrack);
    std::string raised;
    for (const SharedThread& thread : threads) raised += thread.raised ? '1' : '0';
    return raised;
  }

  SharedThreadLimit limit;
  std::vector<SharedThread> threads;
  std::vector<double> holders;
};

TEST_F(SharedRules, ARunawayStaysLoweredUntilItSleepsAndOthersKeepTheirPriority) {
  threads = {{usage(1), 0, true}, {usage(0), 0, true}, {usage(0.3), 1, true}};
  EXPECT_EQ(review(), "011");
  // Beside batch work it now gets only a part of the CPU.
  threads[0].usage = usage(0.2, true);
  EXPECT_EQ(review(), "011");
  threads[0].usage = usage(0.2);
  EXPECT_EQ(review(), "111");
}

TEST_F(SharedRules, ThreadsOnOneCpuShareItsLimitAndTheLightestGetItFirst) {
  threads = {{usage(0.5), 0, true}, {usage(0.3), 0, true}, {usage(0.1), 0, true}};
  EXPECT_EQ(review(), "000");
  EXPECT_EQ(review(), "011");
  EXPECT_EQ(review(), "011");
}

TEST_F(SharedRules, AThreadMayNotFillTheGapsThatAHolderLeaves) {
  holders = {0, 0.8};
  threads = {{usage(0.2), 0, true}, {usage(0.2), 1, true}};
  EXPECT_EQ(review(), "10");
  EXPECT_EQ(review(), "10");
  EXPECT_TRUE(SharedThreadLimit::needsDetails(0.2, 0.8));
}

TEST_F(SharedRules, ThreadsThatTakeTurnsAtBeingBusyCannotStarveACpu) {
  threads.assign(64, {usage(0), 0, true});
  int starvedInARow = 0;
  for (int period = 0; period < 200; ++period) {
    for (SharedThread& thread : threads) thread.usage = usage(0);
    const auto hog = std::ranges::find(threads, true, &SharedThread::raised);
    if (hog != threads.end()) hog->usage = usage(1);
    starvedInARow = hog != threads.end() ? starvedInARow + 1 : 0;
    ASSERT_LE(starvedInARow, 2) << period;
    review();
  }
}

TEST_F(SharedRules, ThreadsThatLeaveBeforeTheyAreMeasuredCountAsTrouble) {
  threads = {{usage(0), 0, true}, {usage(0), 0, false}};
  EXPECT_EQ(review(/*lostTrack=*/true), "10");
  EXPECT_EQ(review(/*lostTrack=*/true), "00");
  EXPECT_EQ(review(), "11");
}

}  // namespace
}  // namespace weft::arbiter
