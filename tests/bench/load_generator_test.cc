#include "testbed/load_generator.h"

#include <gtest/gtest.h>

#include <cmath>
#include <utility>

#include "bench/vocabulary.h"
#include "helpers/conditions.h"
#include "load/cluster_slots.h"
#include "load/protocol.h"
#include "mock_memcached.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using test::MockMemcached;

// About 400 requests; fewer than 200 would be ten standard deviations off.
const LoadProfile kShortLoad = {{2000, 200ms}};

const Workload kGets = {.connections = 1, .keys = 10};
const Workload kMixed = {.connections = 1, .keys = 10, .setFraction = 0.5};

TEST(Arrivals, FollowTheProfileWithExponentialGaps) {
  Arrivals arrivals({{10'000, 1s}, {0, 1s}, {50'000, 1s}}, 1);
  int perSecond[3] = {};
  int longGaps = 0;
  std::chrono::nanoseconds last{};
  while (const auto time = arrivals.next()) {
    ASSERT_TRUE(*time >= last && *time < 3s);
    ++perSecond[*time / 1s];
    if (*time < 1s && *time - last > 100us) ++longGaps;
    last = *time;
  }
  EXPECT_NEAR(perSecond[0], 10'000, 400);
  EXPECT_EQ(perSecond[1], 0);
  EXPECT_NEAR(perSecond[2], 50'000, 900);
  EXPECT_NEAR(longGaps, 10'000 / std::exp(1), 250);
}

TEST(Arrivals, AsInEtcKeepTheRateAndAreBurstier) {
  Arrivals arrivals({{100'000, 1s}}, 1, Gaps::kEtc);
  int count = 0;
  int longGaps = 0;
  std::chrono::nanoseconds last{};
  while (const auto time = arrivals.next()) {
    ++count;
    if (*time - std::exchange(last, *time) > 50us) ++longGaps;
  }
  EXPECT_NEAR(count, 100'000, 2000);
  // Exponential gaps would give 674.
  EXPECT_NEAR(longGaps, 1500, 200);
}

TEST(Workload, EtcSizesFollowTheirDistributions) {
  const Workload etc{.keys = 100'000, .sizeAt = etcSize};
  Samples keys;
  Samples values;
  for (std::uint32_t key = 0; key < etc.keys; ++key) {
    // Only of the smallest values, so that a dependence on them would show.
    if (key < etc.keys / 10) keys.push_back(etc.sizeOf(key).keyBytes);
    values.push_back(etc.sizeOf(key).valueBytes);
  }
  EXPECT_EQ(median(keys), 34);
  EXPECT_NEAR(percentile(keys, 99), 76, 3);
  EXPECT_EQ(percentile(values, 10), 2);
  EXPECT_EQ(percentile(values, 44), 14);
  EXPECT_NEAR(percentile(values, 99), 1900, 20);
}

TEST(Workload, EachConnectionHasOneLargeValueInAHundred) {
  const Workload mixed{.connections = 24, .keys = 2400, .sizeAt = twoSizes};
  std::vector<int> large(mixed.connections);
  for (std::uint32_t key = 0; key < mixed.keys; ++key) {
    if (mixed.sizeOf(key).valueBytes == 100'000) ++large[key % mixed.connections];
  }
  EXPECT_EQ(large, std::vector(mixed.connections, 1));
}

TEST(LoadGenerator, InAClosedLoopWaitsForEachReply) {
  const MockMemcached server([](int, const std::string& reply) {
    std::this_thread::sleep_for(10ms);
    return reply;
  });
  const Workload etc{.connections = 1, .keys = 100, .setFraction = 0.5, .sizeAt = etcSize};
  const auto result = LoadGenerator(server.port(), etc).runClosedLoop(200ms);
  EXPECT_EQ(result.wrong + result.missing, 0) << result.firstProblem;
  EXPECT_EQ(result.correct(), server.requests());
  EXPECT_TRUE(result.correct() >= 1 && result.correct() <= 23) << result.correct();
}

TEST(LoadGenerator, AcceptsRightHitsMissesAndStores) {
  const MockMemcached server;
  const auto result = LoadGenerator(server.port(), kMixed).run(kShortLoad);
  EXPECT_GT(result.correct(), 200);
  EXPECT_EQ(result.correct(), server.requests());
  EXPECT_EQ(result.wrong + result.missing, 0) << result.firstProblem;
}

TEST(LoadGenerator, SendsEachKeyToTheNodeThatHoldsItsSlot) {
  // The check value of CRC-16/XMODEM.
  EXPECT_EQ(slotOf("123456789"), 0x31c3);
  EXPECT_EQ(nodeOf(firstSlotOf(1, 3), 3), 1);
  EXPECT_EQ(nodeOf(firstSlotOf(1, 3) - 1, 3), 0);

  const MockMemcached first;
  const MockMemcached second;
  const Workload workload{.connections = 1, .keys = 100};
  LoadGenerator generator(std::vector{first.port(), second.port()}, workload);
  generator.preload();
  int inFirst = 0;
  for (std::uint32_t key = 0; key < workload.keys; ++key) {
    inFirst += slotOf(keyOf({.key = key})) < kClusterSlots / 2 ? 1 : 0;
  }
  EXPECT_EQ(first.requests(), inFirst);
  EXPECT_EQ(second.requests(), workload.keys - inFirst);
  // A get that went to the other node would miss.
  const auto result = generator.runClosedLoop(20ms);
  EXPECT_GT(result.correct(), 0);
  EXPECT_EQ(result.wrong + result.missing, 0) << result.firstProblem;
}

TEST(LoadGenerator, HandlesValuesLargerThanTheSocketBuffers) {
  const MockMemcached server;
  LoadGenerator generator(server.port(), {.connections = 1, .keys = 4, .valueBytes = 8'000'000});
  generator.preload();
  EXPECT_EQ(server.requests(), 4);
}

TEST(LoadGenerator, CountsEachKindOfWrongReplyAndCarriesOn) {
  const MockMemcached server([](int number, std::string reply) {
    if (number == 20) reply[reply.size() - 10] ^= 1;
    if (number == 30) reply = "END\r\n";
    if (number == 40) reply = "SERVER_ERROR\r\n";
    if (number == 50) reply = "VALUE key:1 0 2\r\nab\r\nEND\r\n";
    return reply;
  });
  LoadGenerator generator(server.port(), kGets);
  generator.preload();
  const auto result = generator.run(kShortLoad);
  EXPECT_EQ(result.wrong, 4);
  EXPECT_EQ(result.missing, 0);
  EXPECT_EQ(result.correct(), server.requests() - kGets.keys - 4);
}

TEST(LoadGenerator, NoticesAStaleValue) {
  std::string first;
  const MockMemcached server([&](int, const std::string& reply) {
    if (!reply.starts_with("VALUE")) return reply;
    if (first.empty()) first = reply;
    return first;
  });
  LoadGenerator generator(server.port(), {.connections = 1, .keys = 1, .setFraction = 0.5});
  EXPECT_GT(generator.run(kShortLoad).wrong, 0);
}

TEST(LoadGenerator, NoticesAReplyThatNothingAskedFor) {
  const MockMemcached server([](int, const std::string& reply) { return reply + "\033[2J\r\n"; });
  const auto result = LoadGenerator(server.port(), kGets).run(kShortLoad);
  EXPECT_GT(result.wrong, 0);
  EXPECT_NE(result.firstProblem.find("\\x1b[2J"), std::string::npos) << result.firstProblem;
}

TEST(LoadGenerator, KeepsSendingToASilentServerAndCountsWhatIsMissing) {
  const MockMemcached server([](int, const std::string&) { return ""; });
  LoadGenerator generator(server.port(), {.connections = 1, .patience = 2s});
  const auto result = generator.run(kShortLoad);
  EXPECT_GT(result.missing, 200);
  EXPECT_TRUE(test::eventually([&] { return std::cmp_equal(server.requests(), result.missing); }));
  EXPECT_EQ(result.correct() + result.wrong, 0);
}

TEST(LoadGenerator, CountsRequestsAfterAHangUpAsMissing) {
  const MockMemcached server([](int, const std::string&) { return std::nullopt; });
  const auto result = LoadGenerator(server.port(), kGets).run(kShortLoad);
  EXPECT_GT(result.missing, 200);
  EXPECT_EQ(result.firstProblem, "the server closed a connection");
}

TEST(LoadGenerator, ChargesAStallToEveryRequestThatItDelays) {
  const MockMemcached server([](int number, const std::string& reply) {
    if (number == 1) std::this_thread::sleep_for(500ms);
    return reply;
  });
  const auto result = LoadGenerator(server.port(), kGets).run(kShortLoad);
  EXPECT_GE(percentile(result.latenciesUs, 0), 300'000);
}

TEST(LoadGenerator, MeasuresFromThePlannedTimeWhenItFallsBehind) {
  // All are planned within 1 µs, so each waits for the sending of those before it.
  const MockMemcached server;
  const auto result = LoadGenerator(server.port(), kGets).run({{5e9, 1us}});
  ASSERT_GT(result.correct(), 4000);
  double longest = 0;
  for (const double latency : result.latenciesUs) {
    ASSERT_GE(latency, longest - 1);
    longest = std::max(longest, latency);
  }
}

TEST(LoadGenerator, HandsOutEachResultOnceWhileRunning) {
  const MockMemcached server;
  LoadGenerator generator(server.port(), kGets);
  generator.start(kShortLoad);
  LoadResult total;
  ASSERT_TRUE(test::eventually([&] {
    const bool done = generator.done();
    total.add(generator.take());
    return done;
  }));
  EXPECT_GT(total.correct(), 0);
  total.add(generator.finish());
  EXPECT_EQ(total.correct(), server.requests());
}

TEST(LoadGenerator, StopsEarlyWithoutLosingAReply) {
  const MockMemcached server;
  LoadGenerator generator(server.port(), kMixed);
  generator.start({{2000, 1000s}});
  ASSERT_TRUE(test::eventually([&] { return server.requests() > 50; }));
  const auto result = generator.stop();
  EXPECT_EQ(result.correct(), server.requests());
  EXPECT_EQ(result.missing, 0);
}

TEST(LoadGenerator, PreloadFailsIfTheServerRefuses) {
  const MockMemcached server([](int, const std::string&) { return "NOT_STORED\r\n"; });
  EXPECT_THROW(LoadGenerator(server.port(), kGets).preload(), std::runtime_error);
}

}  // namespace
}  // namespace weft::bench
