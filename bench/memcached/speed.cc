// memcached alone, stock and on Weft, on equal cores. docs/performance.md gives the method.

#include <algorithm>
#include <array>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "memcached/rate.h"
#include "memcached/saturation.h"

namespace weft::bench {
namespace {

constexpr auto kWarmUp = std::chrono::milliseconds(100);
constexpr std::array<std::uint32_t, 2> kDepths = {1, 8};

struct Setup {
  const char* name;
  Server server;
  bool crowded = false;
};
enum SetupIndex { kStock, kWeft };
constexpr std::array kSetups = {Setup{"stock", Server::kStock},
                                Setup{"Weft dedicated", Server::kWeftDedicated},
                                Setup{"stock, crowded", Server::kStock, true},
                                Setup{"Weft dedicated, crowded", Server::kWeftDedicated, true}};

// More than Weft would choose, on any machine.
int crowdOfWorkers() { return std::max(61, 4 * static_cast<int>(splitCpus().server.size())); }

// One sample per round.
struct Figures {
  double workers = 0;
  Samples p50;
  Samples p99;
  std::array<Saturation, kDepths.size()> saturations;
};
using AllFigures = std::array<Figures, kSetups.size()>;

void measure(const Setup& setup, double rate, Clock::duration length, Figures& figures) {
  Testbed testbed({.server = setup.server,
                   .workload = plainGets(),
                   .workers = setup.crowded ? crowdOfWorkers() : 0,
                   .holdsCores = true});
  figures.workers = static_cast<double>(testbed.memcached().stat("threads"));
  testbed.load().run({{rate, kWarmUp}}).requireCorrect();
  const auto result = testbed.load().run({{rate, length}}).requireCorrect();
  figures.p50.push_back(median(result.latenciesUs));
  figures.p99.push_back(percentile(result.latenciesUs, 99));
  for (std::size_t index = 0; index < kDepths.size(); ++index) {
    figures.saturations[index].measure(testbed, {.depth = kDepths[index]}, length);
  }
}

Table latencyTable(const AllFigures& all, double rate) {
  Table table{"latency",
              formatNumber(rate) + " gets/s",
              {{"setup", "memcached"},
               {"workers", "Workers"},
               {"p50_us", "p50 µs", 1},
               {"p99_us", "p99 µs"}}};
  for (std::size_t index = 0; index < all.size(); ++index) {
    const auto& figures = all[index];
    table.rows.push_back(
        {kSetups[index].name, figures.workers, summarize(figures.p50), summarize(figures.p99)});
  }
  return table;
}

Table saturationTable(const AllFigures& all) {
  Table table{"saturation",
              "Saturated by " + formatNumber(SaturatingLoad::Shape().connections) +
                  " connections from each of the clients' CPUs",
              {{"setup", "memcached"},
               {"depth", "Gets at once"},
               {"cpu_us_per_get", "CPU µs/get", 2},
               {"gets_per_second", "Gets/s"},
               {"busy_percent", "Busy %"}}};
  for (std::size_t depth = 0; depth < kDepths.size(); ++depth) {
    for (std::size_t index = 0; index < all.size(); ++index) {
      const auto& samples = all[index].saturations[depth];
      table.rows.push_back({kSetups[index].name, static_cast<double>(kDepths[depth]),
                            summarize(samples.cpuUsPerRequest),
                            summarize(samples.requestsPerSecond), summarize(samples.busyPercent)});
    }
  }
  return table;
}

std::vector<Target> targetsOf(const AllFigures& all) {
  std::vector targets = {
      atMost("p50 / stock's", summarize(ratios(all[kWeft].p50, all[kStock].p50)), 0.9)};
  for (std::size_t depth = 0; depth < kDepths.size(); ++depth) {
    const auto cost = [&](SetupIndex setup) {
      return all[setup].saturations[depth].cpuUsPerRequest;
    };
    targets.push_back(
        atMost("CPU time per get / stock's, " + std::to_string(kDepths[depth]) + " at once",
               summarize(ratios(cost(kWeft), cost(kStock))), 1));
  }
  return targets;
}

Report run(const Effort& effort) {
  const double rate = chosenRate();
  requireTestbed();
  AllFigures all;
  runShuffledRounds(effort.rounds, kSetups.size(), [&](std::size_t index) {
    measure(kSetups[index], rate, effort.length, all[index]);
  });
  return {.tables = {latencyTable(all, rate), saturationTable(all)},
          .targets = targetsOf(all),
          .notes = {effort.describe() + " Every reply was checked.", Saturation::kBusyNote}};
}

}  // namespace

Experiment memcachedExperiment() {
  return {.name = "memcached",
          .summary = "memcached alone, stock and on Weft: latency and CPU time (needs root)",
          .defaultRounds = 9,
          .defaultSeconds = 0.5,
          .flags = {"rate"},
          .run = run};
}

}  // namespace weft::bench
