// What is left of Weft's cost after `weft off`: memcached and Redis, stock against a server that
// was hosted and then switched off. docs/benchmarks.md gives the method.

#include <array>
#include <optional>

#include "bench/progress.h"
#include "colocation/comparison_report.h"
#include "colocation/turns.h"
#include "memcached/rate.h"

namespace weft::bench {
namespace {

using namespace setups;

// The most that a switched-off server may cost, relative to a stock one.
constexpr double kLimit = 1.05;

// Two processes of one program differ by a few percent, with the placement of their memory. The
// servers are therefore started afresh this often.
constexpr int kRoundsPerStart = 4;

struct Store {
  const char* name;
  Protocol protocol;
};
constexpr std::array kStores = {Store{"memcached", Protocol::kMemcached},
                                Store{"Redis", Protocol::kRedis}};

JobComparison compare(const Store& store, LoadStep load, const Effort& effort) {
  Testbed::Options options{.workload = plainGets()};
  options.workload.protocol = store.protocol;
  JobComparison comparison{.job = "none", .compared = {kStockAlone, kOff}, .server = store.name};
  comparison.rounds.assign(effort.rounds, std::vector<Turn>(2));

  const auto start = Clock::now();
  std::optional<Rotation> rotation;
  const auto measureRound = [&](int round) {
    showProgress(store.name, 1.0 * round / effort.rounds, start);
    if (round % kRoundsPerStart == 0) rotation.emplace(comparison.compared, options);
    const ScopedPlacement placed(rotation->observerPlacement());
    const StealMeter steal;
    for (const int index : {round % 2, 1 - round % 2}) {
      comparison.rounds[round][index] = takeSteadyTurn(*rotation, index, load);
    }
    return steal.read();
  };
  comparison.steal = repeatSpoiledRounds(effort.rounds, mostRepeats(effort), measureRound);
  return comparison;
}

Report run(const Effort& effort) {
  const LoadStep load{chosenRate(), effort.length};
  requireTestbed();
  requireProgram("redis-server");

  Report report;
  std::vector<JobComparison> all;
  for (const Store& store : kStores) {
    JobComparison& comparison = all.emplace_back(compare(store, load, effort));
    const auto key = store.protocol == Protocol::kRedis ? "redis" : "memcached";
    report.tables.push_back(turnTable(key, formatNumber(load.rate) + " gets/s", {comparison}));
    const auto addTarget = [&](const char* figure, Measure measure) {
      report.targets.push_back(atMost(comparison.server + ": " + figure + " / stock's",
                                      comparison.ratio(kOff, kStockAlone, measure), kLimit));
    };
    addTarget("p50", &Turn::p50Us);
    addTarget("p99", &Turn::p99Us);
    addTarget("CPU time per request", &Turn::cpuUsPerRequest);
    // The table of steal covers both servers, and names a comparison by its job.
    comparison.job = comparison.server + ", no job";
  }
  addStealAndBadReplies(report, all);
  report.notes.insert(report.notes.begin(),
                      effort.describe("alternating") +
                          " Ratios are taken within a round. Both servers have the same workers, "
                          "and are pinned to the same CPUs.");
  return report;
}

}  // namespace

Experiment offExperiment() {
  return {.name = "off",
          .summary = "memcached and Redis after `weft off`, against stock (needs root)",
          .defaultRounds = 40,
          .defaultSeconds = 0.4,
          .flags = {"rate"},
          .run = run};
}

}  // namespace weft::bench
