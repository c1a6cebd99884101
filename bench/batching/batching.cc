// What a hosted server gains from held writes, against stock on equal cores. docs/performance.md
// gives the method.

#include <algorithm>
#include <array>
#include <deque>

#include "batching/contender.h"
#include "bench/experiment.h"
#include "bench/rounds.h"

namespace weft::bench {
namespace {

using namespace batching;

constexpr std::array<const char*, kVariants> kVariantNames = {"stock", "Weft, no held writes",
                                                              "Weft"};

// Two processes of one program differ by a few percent, with the placement of their memory. The
// servers are therefore started afresh this often.
constexpr int kRoundsPerStart = 7;

// What every variant did under one case.
struct Comparison {
  Case chosen;
  std::array<Figures, kVariants> figures;

  bool isLight() const { return chosen.goal == Case::Goal::kLatency; }

  Figure ratio(Samples Figures::*measure, std::size_t variant, std::size_t to = kStock) const {
    return summarize(ratios(figures[variant].*measure, figures[to].*measure));
  }
};

Comparison compare(const Case& chosen, const Effort& effort) {
  Comparison comparison{chosen};
  std::deque<Contender> contenders;
  int turns = 0;
  runShuffledRounds(effort.rounds, kVariants, [&](std::size_t variant) {
    if (turns++ % (kRoundsPerStart * kVariants) == 0) {
      contenders.clear();
      for (const Variant each : {kStock, kNotHolding, kHolding}) {
        contenders.emplace_back(chosen, each);
      }
    }
    contenders[variant].takeTurn(effort.length, comparison.figures[variant]);
  });
  return comparison;
}

Table saturationTable(const std::vector<Comparison>& all) {
  Table table{"saturation",
              "Each client sends again as soon as it is answered",
              {{"case", "Case"},
               {"setup", "On"},
               {"requests_per_second", "Requests/s"},
               {"throughput_ratio", "/ stock's", 2},
               {"cpu_us_per_request", "CPU µs each", 2},
               {"cpu_ratio", "/ stock's", 2},
               {"server_busy_percent", "Server busy %"},
               {"clients_busy_percent", "Clients busy %"}}};
  for (const Comparison& each : all) {
    if (each.isLight()) continue;
    for (std::size_t variant = 0; variant < kVariants; ++variant) {
      const Figures& own = each.figures[variant];
      table.rows.push_back({each.chosen.description, kVariantNames[variant],
                            summarize(own.requestsPerSecond),
                            each.ratio(&Figures::requestsPerSecond, variant), summarize(own.cpuUs),
                            each.ratio(&Figures::cpuUs, variant), summarize(own.serverBusyPercent),
                            summarize(own.clientsBusyPercent)});
    }
  }
  return table;
}

Table secondCoreTable(const std::vector<Comparison>& all) {
  Table table{"second_core",
              "CPU time per request of a Redis that may have two cores",
              {{"setup", "On"},
               {"own_core_us", "Worker's core µs", 2},
               {"own_core_ratio", "/ stock's", 2},
               {"elsewhere_us", "Elsewhere µs", 2}}};
  for (const Comparison& each : all) {
    if (each.chosen.goal != Case::Goal::kOwnCoreCpuTime) continue;
    for (std::size_t variant = 0; variant < kVariants; ++variant) {
      const Figures& own = each.figures[variant];
      Samples elsewhere(own.cpuUs.size());
      std::ranges::transform(own.cpuUs, own.ownCoreCpuUs, elsewhere.begin(),
                             [](double whole, double part) { return std::max(whole - part, 0.0); });
      table.rows.push_back({kVariantNames[variant], summarize(own.ownCoreCpuUs),
                            each.ratio(&Figures::ownCoreCpuUs, variant), summarize(elsewhere)});
    }
  }
  return table;
}

Table latencyTable(const std::vector<Comparison>& all) {
  Table table{"latency",
              formatNumber(kLightRate) + " gets/s",
              {{"case", "Case"}, {"setup", "On"}, {"p50_us", "p50 µs", 1}, {"p99_us", "p99 µs"}}};
  for (const Comparison& each : all) {
    if (!each.isLight()) continue;
    for (std::size_t variant = 0; variant < kVariants; ++variant) {
      const Figures& own = each.figures[variant];
      table.rows.push_back({each.chosen.description, kVariantNames[variant], summarize(own.p50Us),
                            summarize(own.p99Us)});
    }
  }
  return table;
}

std::vector<Target> targetsOf(const Comparison& each) {
  const auto name = each.chosen.description + ": ";
  const double limit = each.chosen.limit;
  switch (each.chosen.goal) {
    case Case::Goal::kCpuTime:
      return {atMost(name + "CPU time / stock's", each.ratio(&Figures::cpuUs, kHolding), limit)};
    case Case::Goal::kThroughput:
      return {atLeast(name + "throughput / stock's",
                      each.ratio(&Figures::requestsPerSecond, kHolding), limit)};
    case Case::Goal::kOwnCoreCpuTime:
      return {atMost(name + "CPU time on the worker's core / stock's",
                     each.ratio(&Figures::ownCoreCpuUs, kHolding), limit)};
    case Case::Goal::kLatency:
      return {atMost(name + "p50 / that without held writes",
                     each.ratio(&Figures::p50Us, kHolding, kNotHolding), limit),
              atMost(name + "p99 / that without held writes",
                     each.ratio(&Figures::p99Us, kHolding, kNotHolding), limit)};
  }
  return {};
}

// A panel for each server, with a group of bars for each case that saturates one core.
Plot costPlot(const std::vector<Comparison>& all) {
  Plot plot{"cost", "CPU time per request at saturation", 2};
  for (const bool redis : {false, true}) {
    Panel panel{.title = redis ? "Redis" : "memcached", .yLabel = "CPU µs per request"};
    for (const char* name : kVariantNames) panel.series.push_back({name});
    for (const Comparison& each : all) {
      if (each.isLight() || each.chosen.goal == Case::Goal::kOwnCoreCpuTime ||
          (each.chosen.protocol == Protocol::kRedis) != redis) {
        continue;
      }
      panel.categories.push_back(each.chosen.name);
      for (std::size_t variant = 0; variant < kVariants; ++variant) {
        panel.series[variant].y.push_back(summarize(each.figures[variant].cpuUs));
      }
    }
    if (!panel.categories.empty()) plot.panels.push_back(panel);
  }
  return plot;
}

Report run(const Effort& effort) {
  const auto cases = chooseCases(effort.quick);
  requireTestbed();
  if (std::ranges::count(cases, Protocol::kRedis, &Case::protocol) > 0) {
    requireProgram("redis-server");
  }

  Report report;
  std::vector<Comparison> all;
  for (const Case& chosen : cases) {
    const auto targets = targetsOf(all.emplace_back(compare(chosen, effort)));
    report.targets.insert(report.targets.end(), targets.begin(), targets.end());
  }
  report.tables = {saturationTable(all), secondCoreTable(all), latencyTable(all)};
  std::erase_if(report.tables, [](const Table& table) { return table.rows.empty(); });
  if (const Plot plot = costPlot(all); !plot.panels.empty()) report.plots = {plot};
  report.notes = {
      effort.describe() + " Ratios are taken within a round. Every reply was checked.",
      "Stock memcached has a worker for each core. Weft is in its default mode, and holds its "
      "cores throughout. memcached's LRU maintainer counts on both sides, but on Weft it may run "
      "on the clients' CPUs, so that server can be over 100% busy.",
      "Where the clients are near 100% busy and the server is not, the clients limit the "
      "throughput, and the server's CPU time includes sleeping and waking."};
  if (std::ranges::any_of(all, &Comparison::isLight)) noteIfNotRealTime(report);
  return report;
}

}  // namespace

Experiment batchingExperiment() {
  return {.name = "batching",
          .summary = "memcached and Redis with and without held writes, against stock (needs root)",
          .defaultRounds = 21,
          .defaultSeconds = 0.1,
          .flags = {"case"},
          .run = run};
}

}  // namespace weft::bench
