// Weft's three modes, and the other things that one can do with a batch job on stock Linux, under
// the colocation experiment's load. docs/performance.md gives the method.

#include "colocation/comparison_report.h"
#include "colocation/turns.h"
#include "memcached/rate.h"

namespace weft::bench {
namespace {

using namespace setups;

void addTargets(const JobComparison& comparison, Job job, std::vector<Target>& targets) {
  const auto tail = [&](const Setup& setup, const Setup& other) {
    return comparison.ratio(setup, other, &Turn::p99Us);
  };
  const auto lendingsBatchOver = [&](const Setup& other) {
    return comparison.ratio(kLending, other, &Turn::batchPerSecond);
  };
  const auto dedicated = comparison.job + ", dedicated: ";
  const auto lending = comparison.job + ", lending: ";
  if (job == Job::kMatrices) {
    targets.push_back(
        atMost(dedicated + "p99 / stock's at nice 0", tail(kDedicated, kNice0), 0.05));
    targets.push_back(
        atMost(dedicated + "p99 / stock's alone", tail(kDedicated, kStockAlone), 1.25));
  }
  if (job == Job::kLargeX264) {
    targets.push_back(
        atLeast(dedicated + "stock's p99 at nice 10 / Weft's", tail(kNice10, kDedicated), 10));
  }
  targets.push_back(atMost(dedicated + "p99, job outside the scope / stock's at SCHED_IDLE",
                           tail(kDedicatedOutside, kSchedIdle), 1));
  targets.push_back(
      atMost(lending + "p99 / stock's at SCHED_IDLE", tail(kLending, kSchedIdle), 1.25));
  targets.push_back(
      atLeast(lending + "batch work / that at SCHED_IDLE", lendingsBatchOver(kSchedIdle), 0.85));
  targets.push_back(
      atLeast(lending + "batch work / that when dedicated", lendingsBatchOver(kDedicated), 1.6));
}

Report run(const Effort& effort) {
  const LoadStep load{chosenRate(), effort.length};
  const JobChoice choice = chooseJobs(effort, "matrices,x264-large");
  requireTestbed();

  const TurnPlan plan{.compared = {kStockAlone, kNice0, kNice10, kSchedIdle, kPinnedAway, kWeft,
                                   kLending, kDedicated, kDedicatedOutside},
                      .workload = plainGets(),
                      .takeTurn = [&](Rotation& rotation, std::size_t index) {
                        return takeSteadyTurn(rotation, index, load);
                      }};
  const auto comparisons = compareInTurns(choice.jobs, plan, effort);

  Report report{.tables = {turnTable("latency", formatNumber(load.rate) + " gets/s", comparisons)}};
  for (std::size_t index = 0; index < comparisons.size(); ++index) {
    addTargets(comparisons[index], choice.jobs[index].kind, report.targets);
  }
  finishReport(report, comparisons, choice, effort);
  return report;
}

}  // namespace

Experiment modesExperiment() {
  return {.name = "modes",
          .summary = "Weft's three modes beside a batch job, against nice and pinning (needs root)",
          .defaultRounds = 4,
          .defaultSeconds = 0.2,
          .flags = {"rate", "job"},
          .run = run};
}

}  // namespace weft::bench
