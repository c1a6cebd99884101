// weft-bench estimator: the default rule for sizing a request against the dissertation's.

#include <gflags/gflags.h>

#include <limits>

#include "bench/experiment.h"
#include "bench/placement.h"
#include "bench/rounds.h"
#include "estimator/comparison.h"
#include "estimator/real_run.h"
#include "estimator/simulation.h"

// The estimator's constants were chosen on seeds 1 to 10.
DEFINE_uint64(seed, 101, "the first seed of the arrivals and service times (default: 101)");
DEFINE_bool(real, true, "also run the traces on two real cores, for 19 s (default: true)");

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

double micros(Seconds time) { return time.count() * 1e6; }

// A run with few requests is both noisier and cheaper, so it gets more seeds.
void addComparisons(std::vector<Comparison>& comparisons, int cores, Seconds service,
                    const std::vector<Trace>& traces, int rounds) {
  constexpr double kFewRequestsPerSecond = 200'000;
  const int seeds = cores / service.count() < kFewRequestsPerSecond ? 4 * rounds : rounds;
  for (const Trace& trace : traces) {
    showProgress("simulating " + std::to_string(cores) + " cores: " + trace.name);
    comparisons.push_back(compare({cores, trace, service, FLAGS_seed}, seeds));
  }
}

Table outcomeTable(const std::string& key, const std::string& title, const Column& leading) {
  return {key,
          title,
          {{"trace", "Trace"},
           leading,
           {"rule", "Rule"},
           {"p50_us", "p50 µs"},
           {"p99_us", "p99 µs"},
           {"core_seconds", "Core-seconds", 2},
           {"reaction_ms", "Reaction ms", 1},
           {"changes_per_s", "Changes/s", 1}}};
}

void addOutcome(Table& table, const Trace& trace, const Cell& leading, const std::string& rule,
                const Outcome& outcome) {
  table.rows.push_back({trace.name, leading, rule, outcome.p50Micros, outcome.p99Micros,
                        outcome.coreSeconds, outcome.reactionMillis, outcome.changesPerSecond});
}

Table figureTable(const std::vector<Comparison>& comparisons) {
  Table table = outcomeTable("simulated", "Simulated", {"cores", "Cores"});
  for (const auto& [workload, baseline, byDefault] : comparisons) {
    const double cores = workload.cores;
    addOutcome(table, workload.trace, cores, "baseline", baseline);
    addOutcome(table, workload.trace, cores, "default", byDefault);
  }
  return table;
}

Table targetTable(const std::string& key, const std::string& title,
                  const std::vector<Comparison>& comparisons) {
  Table table{key, title, {{"trace", "Trace"}, {"cores", "Cores"}, {"service_us", "Service µs"}}};
  for (const Ratio& ratio : ratiosOf(comparisons.front())) {
    table.columns.push_back({ratio.key, ratio.heading + " ≤ " + formatNumber(ratio.target, 2), 3});
  }
  table.columns.push_back({"missed", "Missed"});
  for (const Comparison& comparison : comparisons) {
    const Workload& workload = comparison.workload;
    std::vector<Cell> row{workload.trace.name, static_cast<double>(workload.cores),
                          micros(workload.meanService)};
    std::string missed;
    for (const Ratio& ratio : ratiosOf(comparison)) {
      row.emplace_back(ratio.applies ? ratio.value : std::numeric_limits<double>::quiet_NaN());
      if (ratio.isMissed()) missed += (missed.empty() ? "" : ", ") + ratio.heading;
    }
    row.emplace_back(missed);
    table.rows.push_back(row);
  }
  return table;
}

Table realTable() {
  Table table = outcomeTable("two_cores", "Two cores, 200 µs requests: simulated against real",
                             {"run", "Run"});
  for (const Trace& trace : standardTraces(2)) {
    showProgress("running on two real cores: " + trace.name);
    const Workload workload{2, trace, 200us, FLAGS_seed};
    for (const auto& [name, makeRule] :
         {std::pair{"baseline", &baselineRule}, std::pair{"default", &defaultRule}}) {
      addOutcome(table, trace, "simulated", name, simulate(workload, makeRule()));
      addOutcome(table, trace, "real", name, runForReal(workload, makeRule()));
    }
  }
  return table;
}

Report runEstimator(int rounds) {
  // First, because it is what a machine may be unable to do.
  const std::optional<Table> real = FLAGS_real ? std::optional(realTable()) : std::nullopt;

  std::vector<Comparison> standard;
  std::vector<Comparison> others;
  for (const int cores : {16, 128}) {
    addComparisons(standard, cores, 100us, standardTraces(cores), rounds);
    addComparisons(others, cores, 100us, {burstTrace(cores, 20ms), steadyTrace(cores, 0.2)},
                   rounds);
    addComparisons(others, cores, 1ms, standardTraces(cores), rounds);
  }
  addComparisons(others, 16, 20us, standardTraces(16), rounds);
  addComparisons(others, 4, 100us, standardTraces(4), rounds);

  Report report;
  report.tables = {
      figureTable(standard),
      targetTable("targets", "Simulated targets: default / baseline", standard),
      targetTable("other_loads", "Simulated, other loads: default / baseline", others)};
  report.notes = {
      "Simulated figures are means over " + std::to_string(rounds) + " seeds from " +
          std::to_string(FLAGS_seed) + ", or " + std::to_string(4 * rounds) +
          " for loads with few requests. The two-core table has the first seed alone.",
      "Reaction is the time from the tenfold step until the cores held exceed the load. Changes "
      "are grants and releases."};
  if (real) {
    report.tables.push_back(*real);
    if (!mayUseRealTime()) {
      report.notes.emplace_back(
          "Real requests were created at ordinary priority, so some were late; run as root.");
    }
  }
  return report;
}

}  // namespace

Experiment estimatorExperiment() {
  return {.name = "estimator",
          .summary = "How many cores a changing load is given, simulated and on two real cores",
          .defaultRounds = 3,
          .flags = {"seed", "real"},
          .run = runEstimator};
}

}  // namespace weft::bench
