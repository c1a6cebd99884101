#include <array>
#include <stdexcept>

#include "sched/core_meter.h"
#include "test_runtime.h"

namespace weft::test {
namespace {

Statistics of(CoreId core) { return statistics(std::array{core}); }

TEST(Statistics, CountThreadsOnTheCoresThatCreatedAndRanThem) {
  TestRuntime runtime(2);
  onUserThread(
      [] {
        for (int child = 0; child < 10; ++child) onUserThread(yield, kOnCore2);
      },
      kOnCore1);
  runtime.setCores(0);
  EXPECT_EQ(of(kSharedCore).threadsCreated, 1);
  EXPECT_EQ(of(1).threadsCreated, 10);
  EXPECT_EQ(of(1).threadsCompleted, 1);
  EXPECT_EQ(of(2).threadsCompleted, 10);
  EXPECT_EQ(of(2).threadsRun, 20);
  const Statistics both = statistics(std::array{1, 2});
  EXPECT_EQ(both.threadsCompleted, 11);
  EXPECT_EQ(both.coreIncrements, 2);
  EXPECT_EQ(both.coreDecrements, 2);
  EXPECT_EQ((statistics() - both).threadsCreated, 1);
  EXPECT_THROW(of(kMostCores + 1), std::out_of_range);
}

TEST(Statistics, TellABusyCoreFromAnIdleOne) {
  const TestRuntime runtime(2);
  std::atomic<bool> stop = false;
  std::vector<ThreadId> threads(3);
  for (ThreadId& thread : threads) {
    thread = start(
        [&] {
          for (; !stop; yield()) spinFor(20us);
        },
        kOnCore1);
  }
  // The kernel may take the CPU away for part of any one interval.
  await([] {
    const Statistics busyBefore = of(1);
    const Statistics idleBefore = of(2);
    sleep(50ms);
    const Statistics busy = of(1) - busyBefore;
    return busy.utilization() > 0.95 && busy.loadFactor() > 2 && busy.loadFactor() < 4 &&
           (of(2) - idleBefore).utilization() < 0.05;
  });
  stop = true;
  joinAll(threads);
  EXPECT_GT(of(1).threadsRun, of(1).passes);
}

TEST(CoreMeter, WeighsBusyTimeByTheThreadsInEachPass) {
  const detail::Time begin{1s};
  detail::CoreMeter meter;
  meter.beginHolding(begin);
  meter.endIdle(begin + 1ms);
  for (int turn = 0; turn < 6; ++turn) meter.countTurn(turn % 3 == 0);
  meter.tick(begin + 2ms, true);

  const Statistics result = meter.read(begin + 4ms);
  EXPECT_EQ(result.threadsRun, 6);
  EXPECT_EQ(result.passes, 2);
  EXPECT_DOUBLE_EQ(result.utilization(), 0.25);
  EXPECT_DOUBLE_EQ(result.loadFactor(), 0.75);
  EXPECT_EQ(Statistics().loadFactor(), 0);
}

}  // namespace
}  // namespace weft::test
