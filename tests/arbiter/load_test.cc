// From an application's report of its load to the status that the arbiter sends.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

#include "client/load_average.h"
#include "control/status_text.h"
#include "daemon/serve/load_page.h"
#include "protocol/messages.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;

class LoadTest : public testing::Test {
 protected:
  void write(const LoadRecord& record, std::size_t bytes = sizeof(LoadRecord)) {
    ASSERT_EQ(::pwrite(page.file(), &record, bytes, 0), static_cast<ssize_t>(bytes));
  }

  // Reports ten times a second.
  void work(Duration time, int held, double busy, double runnable) {
    const auto tenthOf = [](double count) { return std::llround(count * 1e8) * 1ns; };
    for (const TimePoint end = now + time; now < end; write(average.record())) {
      load.heldTime += tenthOf(held);
      load.busyTime += tenthOf(busy);
      load.runnableTime += tenthOf(runnable);
      average.add(load, now += 100ms);
    }
  }

  TimePoint now = TimePoint{} + 1h;
  Load load;
  LoadAverage average{now};
  LoadPage page;
};

TEST_F(LoadTest, IsUnknownUntilTheFirstReport) {
  EXPECT_FALSE(page.read(false, now));
  write(average.record());
  EXPECT_FALSE(page.read(false, now));
}

TEST_F(LoadTest, IsPerCoreAndCountsOneCoreWhileNoneIsHeld) {
  load.coresBeyondRequest = 2;
  work(10s, 4, 3, 6);
  EXPECT_EQ(page.read(true, now), (AppLoad{0.75, 1.5, 30'000'000'000, 2}));
  work(10s, 0, 0.5, 2);
  EXPECT_EQ(page.read(false, now), (AppLoad{0.5, 2, 35'000'000'000, 2}));
}

TEST_F(LoadTest, FadesAtRestButGoesStaleOnACore) {
  work(10s, 1, 1, 2);
  EXPECT_EQ(page.read(false, now + 500ms).value().utilization, 0.368);
  EXPECT_EQ(page.read(false, now + 24h), (AppLoad{0, 0, 10'000'000'000, 0}));
  EXPECT_EQ(page.read(true, now + 2s).value().utilization, 1);
  EXPECT_FALSE(page.read(true, now + 2001ms));
}

TEST_F(LoadTest, TheTotalNeverFalls) {
  work(10s, 1, 0.5, 0.5);
  work(100ms, 1, -0.01, 0);
  EXPECT_EQ(page.read(true, now).value().busyNanoseconds, 5'000'000'000u);
}

TEST_F(LoadTest, AHalfWrittenRecordIsPassedOver) {
  work(10s, 1, 0.5, 0.5);
  const auto whole = page.read(true, now);
  load.busyTime += 100ms;
  average.add(load, now += 100ms);
  for (std::size_t bytes = 1; bytes <= offsetof(LoadRecord, sum); ++bytes) {
    write(average.record(), bytes);
    EXPECT_EQ(page.read(true, now), whole) << bytes;
  }
  write(average.record());
  EXPECT_GT(page.read(true, now).value().utilization, 0.5);
}

TEST_F(LoadTest, NoRecordGivesANumberOutOfBounds) {
  const auto at = static_cast<std::uint64_t>(now.time_since_epoch() / 1ns);
  constexpr std::uint64_t kNan = 0x7ff8'0000'0000'0000;
  const std::uint64_t edges[] = {0,  1,    1'000'000,  4'000'000, 1ull << 32,
                                 at, kNan, 1ull << 63, ~0ull};
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  const auto any = [&] { return edges[random() % std::size(edges)]; };
  int believed = 0;
  for (int round = 0; round < 20'000; ++round) {
    LoadRecord record{any(), any(), any(), any(), any(), any()};
    record.sum = record.expectedSum();
    write(record);
    const auto read = page.read(round % 2 == 0, now);
    if (!read) continue;
    ++believed;
    ASSERT_LE(record.writtenAt, at);
    ASSERT_TRUE(read->utilization >= 0 && read->utilization <= 1);
    ASSERT_TRUE(read->loadFactor >= 0 && read->loadFactor <= 1e7);
    ASSERT_TRUE(read->coresBeyondRequest >= 0 && read->coresBeyondRequest <= 65536);
  }
  EXPECT_GT(believed, 100);
}

TEST_F(LoadTest, ThePageCannotBeResized) {
  EXPECT_EQ(::ftruncate(page.file(), 0), -1);
  EXPECT_EQ(::fallocate(page.file(), 0, 0, 1 << 30), -1);
}

Status statusOf(int apps, int cpus) {
  Status status{.unmanagedCpus = {0, 1},
                .reservedCpus = {0},
                .scope = "s",
                .cgroupVersion = 2,
                .grants = 3,
                .forcedReleases = 4,
                .repairs = 5,
                .warnings = {"a b"}};
  for (int app = 0; app < apps; ++app) {
    status.apps.push_back({4'000'000 + app,
                           std::string(60, 'x'),
                           {app, app + cpus / 2},
                           3,
                           65534,
                           {app},
                           7,
                           4,
                           1ull << 40,
                           1ull << 33,
                           Shortfall(app % kShortfallNames.size()),
                           AppLoad{0.125, 12.345, ~0ull, 4},
                           Mode(app % kModeNames.size()),
                           Protection(app % kProtectionNames.size()),
                           app % 3 == 0 ? "" : "a reason"});
  }
  status.apps.push_back({.pid = 1, .name = "app 2"});
  for (int cpu = 0; cpu < cpus / 2; ++cpu)
    status.cores.push_back({cpu / 128, cpu / 64, {cpu, cpu + cpus / 2}});
  return status;
}

TEST(StatusText, CarriesTheMostApplicationsOnALargeMachine) {
  const Status status = statusOf(256, 4096);
  EXPECT_TRUE(decodeStatus(encodeStatus(status).substr(0, kMaxReplyBytes)) == status);
}

TEST(StatusText, SkipsUnknownKeysAndALineThatWasCutShort) {
  const Status status = statusOf(1, 4);
  EXPECT_TRUE(decodeStatus(encodeStatus(status) + "later 1\ncore 0 0 12") == status);
}

}  // namespace
}  // namespace weft::arbiter
