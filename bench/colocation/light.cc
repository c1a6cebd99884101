// A load too light to earn a core, beside a batch job. docs/performance.md gives the method.

#include "colocation/comparison_report.h"
#include "colocation/turns.h"
#include "memcached/rate.h"

namespace weft::bench {
namespace {

using namespace setups;

constexpr double kRate = 500;

Report run(const Effort& effort) {
  const JobChoice choice = chooseJobs(effort, "x264-large");
  requireTestbed();

  const TurnPlan plan{.compared = {kSchedIdle, kCpuIdle, kWeft, kWeftOutside},
                      .workload = plainGets(),
                      .takeTurn = [&](Rotation& rotation, std::size_t index) {
                        return takeSteadyTurn(rotation, index, {kRate, effort.length});
                      }};
  const auto comparisons = compareInTurns(choice.jobs, plan, effort);

  Report report{.tables = {turnTable("latency", formatNumber(kRate) + " gets/s", comparisons)},
                .targets = tailTargets(comparisons, 1)};
  finishReport(report, comparisons, choice, effort);
  return report;
}

}  // namespace

Experiment lightExperiment() {
  return {.name = "light",
          .summary = "memcached at 500 requests/s beside a batch job (needs root)",
          .defaultRounds = 6,
          .defaultSeconds = 0.8,
          .flags = {"job"},
          .run = run};
}

}  // namespace weft::bench
