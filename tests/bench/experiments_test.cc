// `weft-bench all` runs through, or says what the machine lacks.

#include <gtest/gtest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "bench/vocabulary.h"
#include "helpers/conditions.h"
#include "support/files.h"
#include "testbed/needs.h"
#include "testbed/programs.h"
#include "testbed/temporary_directory.h"

namespace weft::bench {
namespace {

using testing::IsNotSubstring;
using testing::IsSubstring;

class AllExperiments : public testing::Test {
 protected:
  // The results of each experiment.
  nlohmann::json runAll(const CommandLine& launcher) {
    support::ChildProcess process(launcher + CommandLine{WEFT_BIN_DIR "/weft-bench", "all",
                                                         "--quick", "--out=" + folder.path()});
    EXPECT_EQ(process.wait(std::chrono::minutes(9)), 0) << process.errors();
    return nlohmann::json::parse(contentsOf("results.json")).at("experiments");
  }

  std::string contentsOf(const std::string& file) const {
    return support::readFile(folder.file(file)).value_or("");
  }

  const TemporaryDirectory folder;
};

TEST_F(AllExperiments, MeasureAndDraw) {
  WEFT_REQUIRE(::geteuid() == 0 && support::getAffinity().size() >= 2,
               "it takes root and two CPUs");
  for (const char* program : {"memcached", "redis-server", "nginx", "haproxy", "x264", "gnuplot"}) {
    WEFT_REQUIRE(isInstalled(program), std::string(program) + " is not installed");
  }
  const auto results = runAll({});
  for (const auto& [name, result] : results.items()) {
    SCOPED_TRACE(name + ": " + result.dump());
    if (result.at("status") == "skipped") {
      EXPECT_PRED_FORMAT2(IsSubstring, "use a larger machine", result.at("problem").dump());
      continue;
    }
    ASSERT_FALSE(result.at("tables").empty());
    for (const auto& table : result.at("tables")) EXPECT_FALSE(table.empty());
  }
  for (const auto& [experiment, table] : {std::pair{"colocation", "steady_load"},
                                          {"web", "nginx"},
                                          {"web", "haproxy"},
                                          {"off", "memcached"},
                                          {"off", "redis"}}) {
    for (const auto& row : results.at(experiment).at("tables").at(table)) {
      EXPECT_EQ(row.at("bad_replies"), 0) << row;
      EXPECT_GT(row.at("p50_us").at("median"), 0) << row;
      EXPECT_GE(row.at("p99_us").at("median"), row.at("p50_us").at("median")) << row;
      EXPECT_GT(row.at("cpu_us_per_request").at("median"), 0) << row;
    }
  }
  for (const auto& row : results.at("decisions").at("tables").at("work")) {
    EXPECT_GT(row.at("cores_held").at("median"), 64) << row;
    EXPECT_LT(row.at("cores_held").at("median"), 256) << row;
  }
  for (const auto& row : results.at("gateway").at("tables").at("gateways")) {
    EXPECT_GT(row.at("p50_us").at("median"), 0) << row;
    EXPECT_GT(row.at("cpu_us_per_request").at("median"), 0) << row;
  }
  for (const auto* experiment :
       {"colocation", "ramp", "light", "burst", "capacity", "modes", "web", "off"}) {
    const auto& result = results.at(experiment);
    EXPECT_FALSE(result.at("tables").at("steal").empty()) << experiment;
    for (const auto& target : result.at("targets")) {
      if (target.at("figure") != "wrong or missing replies") continue;
      EXPECT_EQ(target.at("met"), "yes") << experiment;
    }
  }
  for (const auto* experiment : {"realistic", "mixed", "light", "burst", "capacity", "modes"}) {
    for (const auto& row : results.at(experiment).at("tables").at("latency")) {
      EXPECT_GT(row.at("p50_us").at("median"), 0) << row;
      EXPECT_GE(row.at("p999_us").at("median"), row.at("p50_us").at("median")) << row;
    }
  }
  for (const auto& [experiment, table] :
       {std::pair{"batching", "saturation"}, {"mixed", "peers"}}) {
    for (const auto& row : results.at(experiment).at("tables").at(table)) {
      EXPECT_GT(row.at("cpu_us_per_request").at("median"), 0) << row;
      EXPECT_GT(row.at("clients_busy_percent").at("median"), 0) << row;
    }
  }
  for (const auto* experiment : {"echo", "memcached", "batching", "realistic", "ramp", "rpc",
                                 "light", "burst", "capacity", "idle", "web", "off"}) {
    EXPECT_FALSE(results.at(experiment).at("targets").empty()) << experiment;
    for (const auto& target : results.at(experiment).at("targets")) {
      EXPECT_NE(target.at("met"), "unknown") << target;
    }
  }
  EXPECT_PRED_FORMAT2(IsNotSubstring, "A plot is missing", contentsOf("results.txt"));
  for (const char* plot :
       {"echo-cost", "colocation-steady", "realistic-latency", "ramp-time", "mixed-latency",
        "mixed-peers", "batching-cost", "web-nginx", "web-haproxy"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, "</svg>", contentsOf(plot + std::string(".svg"))) << plot;
  }
}

TEST(JobFlag, RefusesAnUnknownNameAndListsTheJobs) {
  support::ChildProcess process({WEFT_BIN_DIR "/weft-bench", "light", "--job=stream,chess"});
  EXPECT_EQ(process.wait(std::chrono::minutes(1)), 2);
  EXPECT_PRED_FORMAT2(IsSubstring, "there is no job 'chess'; give --job=matrices",
                      process.errors());
}

TEST(CaseFlag, RefusesAnUnknownNameAndListsTheCases) {
  support::ChildProcess process({WEFT_BIN_DIR "/weft-bench", "batching", "--case=get,put"});
  EXPECT_EQ(process.wait(std::chrono::minutes(1)), 2);
  EXPECT_PRED_FORMAT2(IsSubstring, "there is no case 'put'; give some of --case=get,get8,",
                      process.errors());
}

TEST_F(AllExperiments, OnOneCpuSayWhatTheyLack) {
  const auto results = runAll({"taskset", "-c", std::to_string(support::getAffinity()[0])});
  ASSERT_GT(results.size(), 5);
  for (const auto& [name, result] : results.items()) {
    // A simulation needs no cores.
    const bool isSimulated = name == "estimator" || name == "decisions";
    EXPECT_EQ(result.at("status"), isSimulated ? "measured" : "skipped") << name;
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "skipped: this takes 2 CPUs, and only 1 is available",
                      contentsOf("index.html"));
}

}  // namespace
}  // namespace weft::bench
