#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <numeric>
#include <set>

#include "bench/interruption.h"
#include "bench/report.h"
#include "bench/rounds.h"
#include "bench/statistics.h"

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

TEST(Report, JsonKeepsDigitsEscapesTextAndShowsNoValueAsNull) {
  const auto json = formatReportAsJson("example", {{exampleTable()}, {}});
  for (const auto* part : {R"("experiment": "example")", R"("name": "a \"b\"")",
                           R"("p99_us": 1234567.25)", R"("p99_us": null)", R"("kernel": ")"}) {
    EXPECT_NE(json.find(part), std::string::npos) << part << " is not in " << json;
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
