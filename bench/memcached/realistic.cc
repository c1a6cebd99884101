// Figure 7.3 of the dissertation: latency against throughput under Facebook's ETC mix.

#include <unistd.h>

#include <algorithm>
#include <array>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "memcached/rate.h"
#include "memcached/saturation.h"
#include "testbed/cpu_time.h"

namespace weft::bench {
namespace {

enum Setting { kAlone, kBesideBatch, kCrowded };
constexpr std::array kSettingNames = {"alone", "beside x264", "4 workers a core"};
constexpr int kCrowdedWorkersPerCore = 4;

struct Setup {
  Setting setting;
  const char* name;
  Server server;
  Batch batch = Batch::kNone;
};

enum SetupIndex {
  kStockAlone,
  kWeftAlone,
  kStockAtNice10,
  kStockAtSchedIdle,
  kWeftBesideBatch,
  kWeftLending,
  kStockCrowded,
  kWeftCrowded
};
constexpr std::array kSetups = {
    Setup{kAlone, "stock", Server::kStock},
    Setup{kAlone, "Weft dedicated", Server::kWeftDedicated},
    Setup{kBesideBatch, "stock", Server::kStock, Batch::kNice10},
    Setup{kBesideBatch, "stock, x264 at SCHED_IDLE", Server::kStock, Batch::kSchedIdle},
    Setup{kBesideBatch, "Weft dedicated", Server::kWeftDedicated, Batch::kNice10},
    Setup{kBesideBatch, "Weft --lend", Server::kWeftLending, Batch::kNice10},
    Setup{kCrowded, "stock", Server::kStock},
    Setup{kCrowded, "Weft dedicated", Server::kWeftDedicated},
};

struct Percentile {
  double percent;
  const char* key;
  const char* name;
};
enum PercentileIndex { kP50, kP99 };
constexpr std::array kPercentiles = {Percentile{50, "p50", "p50"}, Percentile{99, "p99", "p99"},
                                     Percentile{99.9, "p999", "p99.9"}};

struct LatencyLimit {
  PercentileIndex percentile;
  int us;

  std::string name() const {
    return kPercentiles[percentile].name + (" ≤ " + formatNumber(us)) + " µs";
  }
};
// The first is the dissertation's.
constexpr std::array kLimits = {LatencyLimit{kP50, 100}, LatencyLimit{kP99, 250},
                                LatencyLimit{kP99, 500}, LatencyLimit{kP99, 1000},
                                LatencyLimit{kP99, 2000}};
constexpr LatencyLimit kTargetLimit = kLimits[3];

// The rates, as shares of what the generator can send.
constexpr std::array kShares = {0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8};

struct Plan {
  Workload workload;
  std::vector<double> rates;
  Clock::duration length;
};

// One sample per round.
struct Point {
  std::array<Samples, kPercentiles.size()> latencies;
  Samples generatorBusyPercent;
};
struct Curve {
  // By rate.
  std::vector<Point> points;
  // Empty beside the batch job.
  Saturation peak;
};
using Curves = std::array<Curve, kSetups.size()>;

Plan makePlan(const Effort& effort) {
  Plan plan{.workload = etcMix(effort.quick), .length = effort.length};
  const double capacity = measureLoadCapacity(plan.workload, effort.length);
  for (const double share : kShares) plan.rates.push_back(share * capacity);
  if (effort.quick) plan.rates.resize(2);
  return plan;
}

int workersOf(const Setup& setup) {
  const int cores = static_cast<int>(splitCpus().server.size());
  if (setup.setting == kCrowded) return kCrowdedWorkersPerCore * cores;
  return setup.server == Server::kStock ? cores : 0;
}

void measure(const Setup& setup, const Plan& plan, Job job, Curve& curve) {
  Testbed testbed({.server = setup.server,
                   .batch = setup.batch,
                   .job = job,
                   .workload = plan.workload,
                   .workers = workersOf(setup)});
  if (setup.batch == Batch::kNone) curve.peak.measure(testbed, {}, plan.length);
  // The rates rise from idle, so that none profits from cores that a higher one was granted.
  testbed.settle();
  const ScopedPlacement placed(testbed.observerPlacement());
  curve.points.resize(plan.rates.size());
  for (std::size_t index = 0; index < plan.rates.size(); ++index) {
    testbed.load().run({{plan.rates[index], plan.length / 5}}).requireCorrect();
    const CpuMeter generator(::getpid());
    const auto result = testbed.load().run({{plan.rates[index], plan.length}}).requireCorrect();
    Point& point = curve.points[index];
    point.generatorBusyPercent.push_back(generator.busyPercent(testbed.load().threads()));
    for (std::size_t which = 0; which < kPercentiles.size(); ++which) {
      point.latencies[which].push_back(percentile(result.latenciesUs, kPercentiles[which].percent));
    }
  }
}

// For each round, the highest rate that kept within `limit`, or `otherwise`.
Samples highestRates(const Plan& plan, const Curve& curve, LatencyLimit limit, double otherwise) {
  Samples rates(curve.points[0].latencies[0].size(), otherwise);
  for (std::size_t index = 0; index < plan.rates.size(); ++index) {
    const Samples& latencies = curve.points[index].latencies[limit.percentile];
    for (std::size_t round = 0; round < rates.size(); ++round) {
      if (latencies[round] <= limit.us) rates[round] = plan.rates[index];
    }
  }
  return rates;
}

Table tableOfSetups(const char* key, const char* title) {
  return {key, title, {{"setting", "Setting"}, {"setup", "memcached"}}};
}

std::vector<Cell>& addRow(Table& table, const Setup& setup) {
  return table.rows.emplace_back(std::vector<Cell>{kSettingNames[setup.setting], setup.name});
}

Table throughputTable(const Plan& plan, const Curves& curves) {
  Table table = tableOfSetups("throughput", "The most requests/s within a latency limit");
  for (const LatencyLimit& limit : kLimits) {
    const std::string key = kPercentiles[limit.percentile].key;
    table.columns.push_back({key + "_within_" + std::to_string(limit.us) + "_us", limit.name()});
  }
  for (std::size_t index = 0; index < kSetups.size(); ++index) {
    auto& row = addRow(table, kSetups[index]);
    for (const LatencyLimit& limit : kLimits) {
      row.emplace_back(summarize(highestRates(plan, curves[index], limit, 0)));
    }
  }
  return table;
}

Table peakTable(const Curves& curves) {
  Table table = tableOfSetups("peak", "Saturated by a closed loop");
  table.columns.insert(table.columns.end(), {{"requests_per_second", "Requests/s"},
                                             {"cpu_us", "CPU µs each", 2},
                                             {"busy_percent", "Busy %"}});
  for (const SetupIndex index : {kStockAlone, kWeftAlone, kStockCrowded, kWeftCrowded}) {
    const Saturation& peak = curves[index].peak;
    auto& row = addRow(table, kSetups[index]);
    row.insert(row.end(), {summarize(peak.requestsPerSecond), summarize(peak.cpuUsPerRequest),
                           summarize(peak.busyPercent)});
  }
  return table;
}

Table latencyTable(const Plan& plan, const Curves& curves) {
  Table table = tableOfSetups("latency", "Latency against throughput");
  table.columns.push_back({"requests_per_second", "Requests/s"});
  for (const Percentile& each : kPercentiles) {
    table.columns.push_back({each.key + std::string("_us"), each.name + std::string(" µs")});
  }
  table.columns.push_back({"generator_busy_percent", "Generator busy %"});
  for (std::size_t index = 0; index < kSetups.size(); ++index) {
    for (std::size_t rate = 0; rate < plan.rates.size(); ++rate) {
      const Point& point = curves[index].points[rate];
      auto& row = addRow(table, kSetups[index]);
      row.emplace_back(plan.rates[rate]);
      for (const Samples& latencies : point.latencies) row.emplace_back(summarize(latencies));
      row.emplace_back(summarize(point.generatorBusyPercent));
    }
  }
  return table;
}

Plot latencyPlot(const Plan& plan, const Curves& curves) {
  Plot plot{"latency", "memcached under the ETC mix", kSettingNames.size()};
  for (std::size_t which = 0; which < kPercentiles.size(); ++which) {
    for (const char* setting : kSettingNames) {
      plot.panels.push_back({.title = setting,
                             .xLabel = "Thousand requests/s",
                             .yLabel = kPercentiles[which].name + std::string(" µs"),
                             .logarithmic = true});
    }
    for (std::size_t index = 0; index < kSetups.size(); ++index) {
      Series series{kSetups[index].name, ratios(plan.rates, 1000)};
      for (const Point& point : curves[index].points) {
        series.y.push_back(summarize(point.latencies[which]));
      }
      plot.panels[which * kSettingNames.size() + kSetups[index].setting].series.push_back(series);
    }
  }
  return plot;
}

// Weft's server keeps its maintenance threads on the unmanaged cores, so it can be over 100% busy.
Samples onEqualCores(const Saturation& peak) {
  Samples excess = ratios(peak.busyPercent, 100);
  for (double& factor : excess) factor = std::max(factor, 1.0);
  return ratios(peak.requestsPerSecond, excess);
}

std::vector<Target> targetsOf(const Plan& plan, const Curves& curves) {
  // Where stock never kept within the limit, the lowest rate makes the ratio a lower bound.
  const Samples stock = highestRates(plan, curves[kStockAtNice10], kTargetLimit, plan.rates[0]);
  const auto within = [&](const std::string& mode, SetupIndex weft) {
    return atLeast("beside x264, " + mode + ": throughput at " + kTargetLimit.name() + " / stock's",
                   summarize(ratios(highestRates(plan, curves[weft], kTargetLimit, 0), stock)), 2);
  };
  const auto peak = [&](SetupIndex weft, SetupIndex rival) {
    return atLeast(
        kSettingNames[kSetups[weft].setting] + std::string(": peak throughput / stock's"),
        summarize(ratios(onEqualCores(curves[weft].peak), onEqualCores(curves[rival].peak))), 1);
  };
  return {within("dedicated", kWeftBesideBatch), within("lending", kWeftLending),
          peak(kWeftAlone, kStockAlone), peak(kWeftCrowded, kStockCrowded)};
}

Report run(const Effort& effort) {
  requireTestbed();
  // x264 is slow to start, so a quick run has matrices in its place.
  const Job job = effort.quick ? Job::kMatrices : Job::kLargeX264;
  if (job == Job::kLargeX264) requireProgram("x264");
  const Plan plan = makePlan(effort);
  Curves curves;
  runShuffledRounds(effort.rounds, kSetups.size(),
                    [&](std::size_t index) { measure(kSetups[index], plan, job, curves[index]); });

  Report report{
      {throughputTable(plan, curves), peakTable(curves), latencyTable(plan, curves)},
      targetsOf(plan, curves),
      {latencyPlot(plan, curves)},
      {effort.describe() + " Every reply was checked.",
       formatNumber(plan.workload.keys) + " keys, " + formatNumber(plan.workload.connections) +
           " connections and 3% sets, with the key sizes, value sizes and arrivals of Facebook's "
           "ETC pool (Atikoglu et al., 2012).",
       "Stock has a worker per core and Weft chooses its own number, except where both have four.",
       "x264 runs at nice 10 unless it says otherwise.",
       "In a closed loop the generator reached " + formatNumber(plan.rates[0] / kShares[0]) +
           " requests/s with the faster server, so the highest rate is " +
           formatNumber(plan.rates.back()) +
           ". A server that keeps within a limit there might do more.",
       "Where stock kept within the limit at no rate, the target's ratio is to the lowest one.",
       "For the target, a peak is scaled down by as much as the server was over 100% busy.",
       Saturation::kBusyNote}};
  if (effort.quick) report.notes.emplace_back("In a quick run, matrix products stand in for x264.");
  noteIfNotRealTime(report);
  return report;
}

}  // namespace

Experiment realisticExperiment() {
  return {.name = "realistic",
          .summary = "memcached's latency against throughput under the ETC mix (needs root)",
          .defaultRounds = 5,
          .defaultSeconds = 0.5,
          .run = run};
}

}  // namespace weft::bench
