// The alert rules and the dashboard that Weft ships, against promtool and the exporter's metrics.
#include <prometheus/text_serializer.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "helpers/conditions.h"
#include "metrics/families.h"
#include "run_program.h"
#include "support/files.h"
#include "testbed/temporary_directory.h"

namespace weft::cli {
namespace {

using nlohmann::json;
using test::contains;

const std::string kPromtool = WEFT_BIN_DIR "/../promtool/promtool";
const std::string kAlerts = WEFT_SOURCE_DIR "/packaging/monitoring/alerts.yml";
const std::string kAlertTests = WEFT_SOURCE_DIR "/tests/cli/alerts_test.yml";
const std::string kDashboard = WEFT_SOURCE_DIR "/packaging/monitoring/dashboard.json";

std::string textOf(const std::string& path) { return support::readFile(path).value_or(""); }

// A scrape in which every family has a series.
std::string fullScrape() {
  arbiter::ServerCounters counters{.delayNanoseconds = 1000};
  counters.delays.fill(1);
  counters.departures.fill(1);
  const arbiter::AppStatus app{.pid = 10,
                               .name = "nginx",
                               .demandCores = 1,
                               .priority = 1,
                               .shortfall = arbiter::Shortfall::kPriority,
                               .load = arbiter::AppLoad{},
                               .mode = arbiter::Mode::kAuto,
                               .protection = arbiter::Protection::kNice,
                               .state = arbiter::State::kHosted,
                               .unit = "nginx.service",
                               .counters = counters};
  UnitTotals totals;
  return prometheus::TextSerializer().Serialize(
      metricsOf(arbiter::Status{.apps = {app}, .leftToBatchNanoseconds = 1}, totals));
}

// Each word in `text` that follows `prefix`, or that begins with it if `keepsPrefix`.
std::vector<std::string> wordsAfter(const std::string& prefix, const std::string& text,
                                    bool keepsPrefix) {
  std::vector<std::string> words;
  for (auto at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at + 1)) {
    const auto start = at + (keepsPrefix ? 0 : prefix.size());
    const auto end = text.find_first_of(" ,{}[])\"\n", at + prefix.size());
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

class MonitoringFiles : public testing::Test {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(std::filesystem::exists(kPromtool), "tests/cli/fetch-promtool has not run");
  }

  static void expectSuccess(const test::CommandLine& command) {
    const auto run = test::runProgram(command);
    EXPECT_EQ(run.status, 0) << run.output << run.errors;
  }

  const testbed::TemporaryDirectory directory;
};

TEST_F(MonitoringFiles, EveryFamilyPassesPromtoolAndIsInTheManual) {
  const std::string scrape = fullScrape();
  std::ofstream(directory.file("metrics")) << scrape;
  expectSuccess(
      {"sh", "-c", R"(exec "$0" check metrics <"$1")", kPromtool, directory.file("metrics")});
  const std::string manual = textOf(WEFT_SOURCE_DIR "/docs/monitoring.md");
  for (const std::string& family : wordsAfter("# TYPE ", scrape, false)) {
    EXPECT_NE(manual.find("`" + family), std::string::npos) << family;
  }
}

TEST_F(MonitoringFiles, EveryAlertFiresWhenItShould) {
  expectSuccess({kPromtool, "check", "rules", "--lint-fatal", kAlerts});
  expectSuccess({kPromtool, "test", "rules", kAlertTests});
  const auto alerts = wordsAfter("- alert: ", textOf(kAlerts), false);
  EXPECT_FALSE(alerts.empty());
  for (const std::string& alert : alerts) {
    EXPECT_TRUE(contains(textOf(kAlertTests), "- alertname: " + alert + "\n"));
  }
}

TEST_F(MonitoringFiles, NameOnlyMetricsAndLabelsThatAreExported) {
  const std::string scrape = fullScrape();
  for (const std::string& file : {kAlerts, kDashboard}) {
    const auto names = wordsAfter("weft_", textOf(file), true);
    EXPECT_FALSE(names.empty()) << file;
    for (const std::string& name : names) {
      EXPECT_TRUE(contains(scrape, "\n" + name + "{") || contains(scrape, "\n" + name + " "))
          << name;
    }
  }
  for (const std::string label : {"state=\"", "cause=\"", "protection=\""}) {
    for (const std::string& value : wordsAfter(label, textOf(kAlerts), false)) {
      EXPECT_TRUE(contains(scrape, label + value + "\""));
    }
  }
}

// JSON is YAML too, so promtool can read this test.
TEST_F(MonitoringFiles, EveryQueryOfTheDashboardFindsData) {
  json series = json::array();
  std::istringstream lines(fullScrape());
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('#')) continue;
    const auto space = line.rfind(' ');
    std::string name = line.substr(0, space);
    if (name.ends_with('}')) {
      name.back() = ',';
    } else {
      name += '{';
    }
    name += R"(instance="a"})";
    series.push_back({{"series", name}, {"values", "0+" + line.substr(space + 1) + "x10"}});
  }
  json queries = json::array();
  const json dashboard = json::parse(textOf(kDashboard));
  for (const json& panel : dashboard.at("panels")) {
    for (const json& target : panel.at("targets")) {
      const std::string query =
          replaced(replaced(target.at("expr"), "$instance", "a"), "$__rate_interval", "5m");
      queries.push_back({{"expr", "count(" + query + ") > bool 0"},
                         {"eval_time", "10m"},
                         {"exp_samples", json::array({{{"labels", "{}"}, {"value", 1}}})}});
    }
  }
  ASSERT_FALSE(queries.empty());
  const json only = {{"interval", "1m"}, {"input_series", series}, {"promql_expr_test", queries}};
  std::ofstream(directory.file("test.yml")) << json{{"tests", json::array({only})}};
  expectSuccess({kPromtool, "test", "rules", directory.file("test.yml")});
}

}  // namespace
}  // namespace weft::cli
