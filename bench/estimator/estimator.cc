// weft-bench estimator: the default rule for sizing a request against the dissertation's.

#include <gflags/gflags.h>

#include "bench/experiment.h"
#include "bench/progress.h"
#include "bench/rounds.h"
#include "estimator/comparison.h"
#include "estimator/real_run.h"
#include "estimator/simulation.h"
#include "testbed/placement.h"

// The estimator's constants were chosen on seeds 1 to 10.
DEFINE_uint64(seed, 101, "the first seed of the arrivals and service times (default: 101)");
DEFINE_bool(real, true, "also run the traces on two real cores, for 19 s a round (default: true)");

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
                const std::vector<Outcome>& outcomes) {
  auto& row = table.rows.emplace_back(std::vector<Cell>{trace.name, leading, rule});
  for (const auto figure : {&Outcome::p50Micros, &Outcome::p99Micros, &Outcome::coreSeconds,
                            &Outcome::reactionMillis, &Outcome::changesPerSecond}) {
    row.emplace_back(summarize(samplesOf(outcomes, figure)));
  }
}

Table figureTable(const std::vector<Comparison>& comparisons) {
  Table table = outcomeTable("simulated", "Simulated", {"cores", "Cores"});
  for (const auto& [scenario, baseline, byDefault] : comparisons) {
    const double cores = scenario.cores;
    addOutcome(table, scenario.trace, cores, "baseline", baseline);
    addOutcome(table, scenario.trace, cores, "default", byDefault);
  }
  return table;
}

std::vector<Target> targetsOf(const std::vector<Comparison>& comparisons) {
  std::vector<Target> targets;
  for (const Comparison& comparison : comparisons) {
    const Scenario& scenario = comparison.scenario;
    const auto load = scenario.trace.name + ", " + std::to_string(scenario.cores) + " cores: ";
    for (const Ratio& ratio : ratiosOf(comparison)) {
      if (!ratio.applies) continue;
      targets.push_back(atMost(load + ratio.heading + " / baseline's", ratio.value, ratio.target));
    }
  }
  return targets;
}

Table otherLoadsTable(const std::vector<Comparison>& comparisons) {
  Table table{"other_loads",
              "Simulated, other loads: default / baseline",
              {{"trace", "Trace"}, {"cores", "Cores"}, {"service_us", "Service µs"}}};
  for (const Ratio& ratio : ratiosOf(comparisons.front())) {
    table.columns.push_back({ratio.key, ratio.heading + " ≤ " + formatNumber(ratio.target, 2), 3});
  }
  table.columns.push_back({"missed", "Missed"});
  for (const Comparison& comparison : comparisons) {
    const Scenario& scenario = comparison.scenario;
    std::vector<Cell> row{scenario.trace.name, static_cast<double>(scenario.cores),
                          micros(scenario.meanService)};
    std::string missed;
    for (const Ratio& ratio : ratiosOf(comparison)) {
      row.emplace_back(ratio.applies ? ratio.value : Figure());
      if (ratio.isMissed()) missed += (missed.empty() ? "" : ", ") + ratio.heading;
    }
    row.emplace_back(missed);
    table.rows.push_back(row);
  }
  return table;
}

Table realTable(int rounds) {
  struct Case {
    Trace trace;
    const char* rule;
    Rule (*makeRule)();
    std::vector<Outcome> simulated, real;
  };
  std::vector<Case> cases;
  for (const Trace& trace : standardTraces(2)) {
    cases.push_back({trace, "baseline", baselineRule});
    cases.push_back({trace, "default", defaultRule});
  }
  runShuffledRounds(rounds, cases.size(), [&](std::size_t index) {
    Case& chosen = cases[index];
    const Scenario scenario{2, chosen.trace, 200us, FLAGS_seed + chosen.real.size()};
    chosen.simulated.push_back(simulate(scenario, chosen.makeRule()));
    chosen.real.push_back(runForReal(scenario, chosen.makeRule()));
  });
  Table table = outcomeTable("two_cores", "Two cores, 200 µs requests: simulated against real",
                             {"run", "Run"});
  for (const Case& each : cases) {
    addOutcome(table, each.trace, "simulated", each.rule, each.simulated);
    addOutcome(table, each.trace, "real", each.rule, each.real);
  }
  return table;
}

std::vector<Comparison> compareOtherLoads(int rounds) {
  std::vector<Comparison> others;
  for (const int cores : {16, 128}) {
    addComparisons(others, cores, 100us, {burstTrace(cores, 20ms), steadyTrace(cores, 0.2)},
                   rounds);
    addComparisons(others, cores, 1ms, standardTraces(cores), rounds);
  }
  addComparisons(others, 16, 20us, standardTraces(16), rounds);
  addComparisons(others, 4, 100us, standardTraces(4), rounds);
  return others;
}

Report runEstimator(const Effort& effort) {
  const int rounds = effort.rounds;
  std::vector<Comparison> standard;
  addComparisons(standard, 16, 100us, standardTraces(16), rounds);
  if (!effort.quick) addComparisons(standard, 128, 100us, standardTraces(128), rounds);

  Report report{.tables = {figureTable(standard)}, .targets = targetsOf(standard)};
  report.notes = {
      "The samples are " + std::to_string(rounds) + " seeds from " + std::to_string(FLAGS_seed) +
          ", or " + std::to_string(4 * rounds) + " for simulated loads with few requests.",
      "Reaction is the time from the tenfold step until the cores held exceed the load. Changes "
      "are grants and releases."};
  if (effort.quick) return report;

  report.tables.push_back(otherLoadsTable(compareOtherLoads(rounds)));
  if (!FLAGS_real) return report;
  try {
    report.tables.push_back(realTable(rounds));
  } catch (const Unavailable& error) {
    report.notes.push_back(std::string("There is no real run: ") + error.what() + ".");
  }
  if (!mayUseRealTime()) {
    report.notes.emplace_back(
        "Real requests were created at ordinary priority, so some were late; run as root.");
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
