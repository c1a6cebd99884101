#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <numeric>
#include <set>

#include "bench/report.h"
#include "bench/rounds.h"
#include "bench/vocabulary.h"
#include "rpc/store_layout.h"
#include "testbed/cpu_split.h"
#include "testbed/zipf.h"

namespace weft::bench {
namespace {

TEST(Percentile, IsTheNearestRank) {
  Samples samples(1000);
  std::iota(samples.rbegin(), samples.rend(), 1);
  EXPECT_EQ(percentile(samples, 0), 1);
  EXPECT_EQ(median(samples), 500);
  EXPECT_EQ(percentile(samples, 99), 990);
  EXPECT_EQ(percentile(samples, 99.9), 999);
  EXPECT_EQ(percentile(samples, 100), 1000);
  EXPECT_EQ(median({3, 1, 2}), 2);
  EXPECT_TRUE(std::isnan(median({})));
}

TEST(ShuffledRounds, RunEveryCaseOncePerRoundInChangingOrder) {
  const std::vector<std::size_t> cases = {0, 1, 2, 3, 4};
  std::vector<std::size_t> calls;
  runShuffledRounds(20, cases.size(), [&](std::size_t index) { calls.push_back(index); });
  ASSERT_EQ(calls.size(), 100);
  std::set<std::vector<std::size_t>> orders;
  for (auto round = calls.begin(); round != calls.end(); round += 5) {
    EXPECT_TRUE(std::is_permutation(cases.begin(), cases.end(), round));
    orders.emplace(round, round + 5);
  }
  EXPECT_GT(orders.size(), 1);
}

Table exampleTable() {
  return {"latency",
          "Latency",
          {{"name", "Name"}, {"p99_us", "p99 µs", 1}},
          {{"a \"b\"", 1234567.25}, {"c", std::nan("")}}};
}

TEST(Table, AlignsTextLeftAndNumbersRight) {
  EXPECT_EQ(formatTable(exampleTable()),
            "Latency\n"
            "Name        p99 µs\n"
            "a \"b\"  1,234,567.2\n"
            "c                -\n");
  EXPECT_EQ(formatNumber(-123456), "-123,456");
}

TEST(Table, ShowsASpreadBesideItsMedian) {
  EXPECT_EQ(formatTable({.columns = {{"us", "µs"}, {"name", "Name"}},
                         .rows = {{summarize({1, 20, 300}), "a"}, {single(1000), "b"}}}),
            "   µs          Name\n"
            "   20 (1–300)  a\n"
            "1,000          b\n");
}

TEST(Figure, HasTheMedianAndTheMiddleHalf) {
  const Figure five = summarize({50, 10, kNoValue, 40, 20, 30});
  EXPECT_EQ(std::tie(five.lowest, five.low, five.median, five.high, five.highest, five.samples),
            std::tuple(10, 20, 30, 40, 50, 5U));
  const Figure four = summarize({4, 3, 2, 1});
  EXPECT_EQ(std::tie(four.low, four.median, four.high), std::tuple(1, 2.5, 4));
  EXPECT_EQ(ratios({2, 9}, Samples{1, 3}), (Samples{2, 3}));
}

TEST(Target, IsNotMetByWhatWasNotMeasured) {
  EXPECT_TRUE(atLeast("", summarize({1, 2, 9}), 2).isMet());
  EXPECT_FALSE(atMost("", summarize({1, 3, 9}), 2).isMet());
  EXPECT_FALSE(atMost("", summarize({}), 2).isMet());
  EXPECT_FALSE(atLeast("", summarize({}), 2).isMet());
}

TEST(CpuSplit, KeepsHyperthreadsTogetherUnlessThereIsOneCore) {
  const CpuSplit three = splitCores({{0, 3}, {1, 4}, {2, 5}});
  EXPECT_EQ(three.clients, (support::CpuList{0, 1, 3, 4}));
  EXPECT_EQ(three.server, (support::CpuList{2, 5}));
  EXPECT_EQ(three.all(), (support::CpuList{0, 1, 2, 3, 4, 5}));
  const CpuSplit one = splitCores({{0, 1}});
  EXPECT_EQ(one.clients, support::CpuList{0});
  EXPECT_EQ(one.server, support::CpuList{1});
}

TEST(CpuSplit, SpreadsOverCoresWhereThereAreEnough) {
  EXPECT_EQ(spreadOver({{0, 1}, {2, 3}, {4, 5}}, 2), (support::CpuList{2, 4}));
  EXPECT_EQ(spreadOver({{0, 3}, {1, 4}, {2, 5}}, 2), (support::CpuList{1, 2}));
  EXPECT_EQ(spreadOver({{0, 1}}, 2), (support::CpuList{0, 1}));
}

TEST(StoreLayout, GivesBackupsCpusOfTheirOwnOnALargeMachine) {
  std::vector<support::CpuList> cores(64);
  for (int core = 0; core < 64; ++core) cores[core] = {core};
  const StoreLayout large(splitCores(cores), 10);
  EXPECT_EQ(support::formatCpuList(large.clientCpus), "0-28");
  EXPECT_EQ(support::formatCpuList(large.backupCpus), "29-31");
  EXPECT_EQ(support::formatCpuList(large.primaryCpus), "32-63");
  EXPECT_EQ(large.clients, 320);
  cores.resize(8);
  const StoreLayout small(splitCores(cores), 10);
  EXPECT_EQ(small.backupCpus, small.clientCpus);
}

TEST(Zipf, GivesEachRankItsShare) {
  // 6/11, 3/11 and 2/11.
  const Zipf zipf(3, 1);
  for (const auto& [quantile, rank] :
       {std::pair{0.0, 0}, {0.54, 0}, {0.55, 1}, {0.81, 1}, {0.82, 2}, {1.0, 2}}) {
    EXPECT_EQ(zipf.rankAt(quantile), rank) << quantile;
  }
}

TEST(InterruptionDeathTest, UnwindsAndThenDiesOfTheSignal) {
  struct Guard {
    ~Guard() { std::fputs("cleaned up", stderr); }
  };
  const auto body = [] {
    const Guard guard;
    std::raise(SIGINT);
    sleepFor(std::chrono::hours(1));
  };
  EXPECT_EXIT(runInterruptibly(body), testing::KilledBySignal(SIGINT), "cleaned up");
}

}  // namespace
}  // namespace weft::bench
