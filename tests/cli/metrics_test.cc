// The metrics of made-up statuses.
#include <prometheus/text_serializer.h>

#include <limits>
#include <map>
#include <set>
#include <sstream>

#include "metrics/families.h"
#include "metrics/privileges.h"
#include "run_program.h"

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using arbiter::AppStatus;
using arbiter::State;
using test::contains;

constexpr std::uint64_t kSecond = 1'000'000'000;

// A process of nginx that has `count` in each of its counters, in seconds where that is a time.
AppStatus nginx(pid_t pid, std::uint64_t count, State state = State::kHosted) {
  arbiter::ServerCounters counters{.delayNanoseconds = count * kSecond};
  counters.delays.fill(count);
  counters.departures.fill(count);
  return {.pid = pid,
          .name = "nginx",
          .state = state,
          .group = 1,
          .unit = "nginx.service",
          .counters = counters,
          .waitedNanoseconds = count * kSecond,
          .shortNanoseconds = count * kSecond};
}

class Metrics : public testing::Test {
 protected:
  // Leaves the text of the scrape in `text`, and checks that it has no series twice.
  void scrape(const std::optional<arbiter::Status>& status) {
    text = prometheus::TextSerializer().Serialize(metricsOf(status, totals));
    std::istringstream lines(text);
    std::set<std::string> series;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('#')) continue;
      EXPECT_TRUE(series.insert(line.substr(0, line.rfind(' '))).second) << line;
    }
  }
  void scrapeProcesses(const std::vector<AppStatus>& apps) {
    scrape(arbiter::Status{.apps = apps});
  }

  testing::AssertionResult has(const std::string& line) const {
    return contains(text, "\n" + line + "\n");
  }

  void expectEveryCounterOfNginxAt(std::uint64_t count) const {
    const std::string labels = R"({unit="nginx.service")";
    const std::string value = "} " + std::to_string(count);
    EXPECT_TRUE(has("weft_unit_waited_seconds_total" + labels + value));
    EXPECT_TRUE(has("weft_unit_short_of_cores_seconds_total" + labels + value));
    EXPECT_TRUE(has("weft_unit_ready_delay_seconds_sum" + labels + value));
    EXPECT_TRUE(has("weft_unit_departures_total" + labels + R"(,cause="stall")" + value));
    EXPECT_TRUE(
        has("weft_unit_ready_delay_seconds_count" + labels + "} " + std::to_string(13 * count)));
  }

  UnitTotals totals;
  std::string text;
};

TEST_F(Metrics, AUnitsCountersLastThroughAReloadAndARestart) {
  scrapeProcesses({nginx(10, 3), nginx(11, 4)});
  expectEveryCounterOfNginxAt(7);
  scrapeProcesses({nginx(10, 3), nginx(11, 4)});
  expectEveryCounterOfNginxAt(7);
  scrapeProcesses({nginx(11, 5), nginx(12, 1)});
  expectEveryCounterOfNginxAt(9);
  scrapeProcesses({});
  EXPECT_FALSE(contains(text, "nginx"));
  // This is another process with an old pid.
  scrapeProcesses({nginx(11, 2)});
  EXPECT_TRUE(has(R"(weft_unit_short_of_cores_seconds_total{unit="nginx.service"} 11)"));
  EXPECT_TRUE(has(R"(weft_unit_ready_delay_seconds_sum{unit="nginx.service"} 11)"));
}

TEST_F(Metrics, AContainersCountersAreFiledUnderItsPodAndLastThroughItsRestart) {
  const auto contained = [](pid_t pid, std::uint64_t count, const std::string& pod) {
    AppStatus app = nginx(pid, count);
    app.mode = arbiter::Mode::kAuto;
    app.demandCores = 3;
    app.group = pid;
    app.unit = "cri-containerd-" + std::to_string(pid) + ".scope";
    app.labels = {"shop", pod, "web"};
    return app;
  };
  scrapeProcesses({contained(10, 3, "a"), contained(11, 1, "b\"}")});
  scrapeProcesses({contained(12, 2, "a"), contained(11, 1, "b\"}")});
  const std::string pod = R"(namespace="shop",pod="a",container="web")";
  EXPECT_TRUE(has("weft_unit_waited_seconds_total{" + pod + "} 5"));
  EXPECT_TRUE(has("weft_unit_state{" + pod + R"(,state="hosted"} 1)"));
  EXPECT_TRUE(has(R"(weft_app_demand_cores{name="nginx",pid="12",uid="0",)" + pod + "} 3"));
  EXPECT_TRUE(contains(text, R"(pod="b\"}",container)"));
  EXPECT_FALSE(contains(text, "scope"));
}

TEST_F(Metrics, AProcessThatRejoinsANewArbiterIsNotCountedTwice) {
  scrapeProcesses({nginx(10, 3), nginx(11, 4)});
  scrape(std::nullopt);
  AppStatus unreported = nginx(10, 3);
  unreported.counters.emplace();
  scrapeProcesses({unreported});
  expectEveryCounterOfNginxAt(7);
  scrapeProcesses({nginx(10, 3), nginx(11, 5)});
  expectEveryCounterOfNginxAt(8);
}

TEST_F(Metrics, TheHistogramIsCumulativeAndInSeconds) {
  AppStatus app = nginx(10, 0);
  app.counters = {.delays = {1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 4}};
  scrapeProcesses({app});
  const std::string bucket = R"(weft_unit_ready_delay_seconds_bucket{unit="nginx.service",le=)";
  EXPECT_TRUE(has(bucket + R"("0.001"} 3)"));
  EXPECT_TRUE(has(bucket + R"("0.02"} 3)"));
  EXPECT_TRUE(has(bucket + R"("+Inf"} 7)"));
}

TEST_F(Metrics, TheTimeWaitedUnderAnEarlierArbiterIsNotAddedAgain) {
  AppStatus app = nginx(10, 0);
  // The new arbiter has not read the process at first, and then misses the threads that have ended.
  const std::pair<int, int> readingsAndSums[] = {{9, 9}, {0, 9}, {7, 9}, {8, 10}, {0, 10}, {9, 11}};
  for (const auto& [reading, sum] : readingsAndSums) {
    app.waitedNanoseconds = reading * kSecond;
    scrapeProcesses({app});
    EXPECT_TRUE(
        has(R"(weft_unit_waited_seconds_total{unit="nginx.service"} )" + std::to_string(sum)));
  }
}

TEST_F(Metrics, AUnitsCountersGoOnAfterAnAbsurdReport) {
  AppStatus liar = nginx(10, 0);
  liar.counters = {.delays = {std::numeric_limits<std::uint64_t>::max()}};
  scrapeProcesses({liar, nginx(11, 5)});
  expectEveryCounterOfNginxAt(5);
  scrapeProcesses({liar, nginx(11, 6)});
  expectEveryCounterOfNginxAt(6);

  // The sums start again when they have no room left.
  liar.counters = {.delays = {UnitTotals::kMostReported - 6}};
  scrapeProcesses({liar, nginx(11, 6)});
  scrapeProcesses({nginx(11, 8)});
  EXPECT_TRUE(has(R"(weft_unit_ready_delay_seconds_count{unit="nginx.service"} 26)"));
}

TEST_F(Metrics, TheFamiliesByProcessHaveTheirReleasedLabelsAndOnlyRegisteredProcesses) {
  AppStatus registered = nginx(10, 0);
  registered.mode = arbiter::Mode::kAuto;
  scrapeProcesses({registered,
                   nginx(11, 0, State::kUnhosted),
                   nginx(12, 0, State::kNoCores),
                   {.pid = 13, .name = "under an old arbiter"}});
  EXPECT_TRUE(has(R"(weft_app_granted_cores{name="nginx",pid="10",uid="0"} 0)"));
  EXPECT_FALSE(contains(text, R"(pid="11")"));
  EXPECT_FALSE(contains(text, R"(pid="12")"));
  EXPECT_TRUE(contains(text, R"(pid="13")"));
}

TEST_F(Metrics, ProcessesThatTheStatusOmitsAreCounted) {
  scrape(arbiter::Status{.omittedApps = 3});
  EXPECT_TRUE(has("weft_omitted_processes 3"));
}

TEST_F(Metrics, StatesAreCountedByApplicationAndByProcess) {
  AppStatus other = nginx(20, 0, State::kNoCores);
  other.group = 2;
  scrapeProcesses({nginx(9, 0, State::kUnhosted), nginx(10, 0), nginx(11, 0), other});
  EXPECT_TRUE(has(R"(weft_unit_state{unit="nginx.service",state="hosted"} 1)"));
  EXPECT_TRUE(has(R"(weft_unit_state{unit="nginx.service",state="no-cores"} 1)"));
  EXPECT_TRUE(has(R"(weft_unit_state{unit="nginx.service",state="unhosted"} 0)"));
  EXPECT_TRUE(has(R"(weft_unit_processes{unit="nginx.service",state="hosted"} 2)"));
  EXPECT_TRUE(has(R"(weft_unit_processes{unit="nginx.service",state="unhosted"} 1)"));
}

TEST_F(Metrics, AProcessWithoutAUnitGoesByItsNameWhichStaysText) {
  std::vector apps{nginx(10, 1), nginx(11, 2), nginx(11, 2)};
  for (AppStatus& app : apps) app.name = R"(a"} 1\x0a)";
  apps[0].unit = "";
  apps[1].unit = apps[2].unit = "session-4.scope";
  scrapeProcesses(apps);
  EXPECT_TRUE(has(R"(weft_unit_waited_seconds_total{name="a\"} 1\\x0a"} 3)"));
  EXPECT_FALSE(contains(text, "unit="));
}

TEST_F(Metrics, WhatIsNotCountedIsAbsent) {
  scrapeProcesses({{.pid = 10, .name = "under an old arbiter"}});
  EXPECT_FALSE(contains(text, "weft_unit_"));
  EXPECT_FALSE(contains(text, "weft_left_to_batch"));
  scrape(arbiter::Status{.apps = {{.pid = 10, .name = "linked", .state = State::kHosted}},
                         .leftToBatchNanoseconds = 5 * kSecond / 2});
  EXPECT_TRUE(has("weft_left_to_batch_core_seconds_total 2.5"));
  EXPECT_TRUE(has(R"(weft_unit_waited_seconds_total{name="linked"} 0)"));
  EXPECT_FALSE(contains(text, "weft_unit_ready_delay"));
  EXPECT_FALSE(contains(text, "weft_unit_departures"));
}

TEST(Privileges, TheGroupWeftStandsInForAMissingWeftMonitor) {
  std::map<std::string, std::optional<gid_t>> groups;
  const auto find = [&](const char* name) { return groups[name]; };
  EXPECT_EQ(groupForMonitoring(find), std::nullopt);
  groups["weft"] = 7;
  EXPECT_EQ(groupForMonitoring(find), 7u);
  groups["weft-monitor"] = 8;
  EXPECT_EQ(groupForMonitoring(find), 8u);
}

TEST(UnitTotals, ForgetsWhatHasBeenAbsentForLongAndTheOldestOfTooMuch) {
  UnitTotals totals;
  auto now = UnitTotals::Clock::now();
  totals.update({nginx(1, 7)}, now);
  totals.update({}, now += UnitTotals::kMemory);
  EXPECT_EQ(totals.size(), 2);
  totals.update({}, now += 1s);
  EXPECT_EQ(totals.size(), 0);

  totals.update({nginx(1, 7)}, now);
  std::vector<AppStatus> crowd;
  for (pid_t pid = 2; crowd.size() < UnitTotals::kMostAbsent + 10; ++pid) {
    crowd.push_back({.pid = pid, .name = std::to_string(pid)});
  }
  EXPECT_EQ(totals.update(crowd, now += 1s).size(), crowd.size());
  totals.update({}, now += 1s);
  EXPECT_EQ(totals.size(), 2 * UnitTotals::kMostAbsent);
  EXPECT_EQ(totals.update({nginx(1, 2)}, now).begin()->second.waitedNanoseconds, 2 * kSecond);
}

}  // namespace
}  // namespace weft::cli
