// memcached under a steady load beside each batch job: Weft's default mode against the best that
// stock Linux offers. docs/performance.md gives the method.

#include <gflags/gflags.h>

#include "colocation/comparison_report.h"
#include "colocation/core_cycle.h"
#include "colocation/turns.h"
#include "memcached/rate.h"
#include "support/commands.h"

DEFINE_int32(cycles, 20, "how often a dedicated core comes and goes; 0 skips that (default: 20)");

namespace weft::bench {
namespace {

using namespace setups;

// What a job still costs a server that has the CPU whenever it wants it, through the caches, the
// memory bus and the kernel.
Table harmTable(const std::vector<JobComparison>& comparisons) {
  Table table{"harm",
              "Harm that is left: beside the job, over the same server alone",
              {{"job", "Job"},
               {"setup", "memcached"},
               {"p50_ratio", "p50", 2},
               {"p99_ratio", "p99", 2},
               {"cpu_per_request_ratio", "CPU time per request", 2}}};
  for (const JobComparison& comparison : comparisons) {
    const auto add = [&](const Setup& beside, const Setup& alone) {
      table.rows.push_back({comparison.job, std::string(beside.name),
                            comparison.ratio(beside, alone, &Turn::p50Us),
                            comparison.ratio(beside, alone, &Turn::p99Us),
                            comparison.ratio(beside, alone, &Turn::cpuUsPerRequest)});
    };
    add(kWeft, kWeftAlone);
    add(kSchedIdle, kStockAlone);
  }
  return table;
}

Report run(const Effort& effort) {
  const int cycles = effort.quick && !support::isGiven("cycles") ? 2 : FLAGS_cycles;
  support::requireRange("cycles", cycles, 0, 500);
  const LoadStep load{chosenRate(), effort.length};
  const JobChoice choice = chooseJobs(effort, kFinelyCountedJobs);
  requireTestbed();

  const TurnPlan plan{
      .compared = {kStockAlone, kSchedIdle, kCpuIdle, kWeftAlone, kWeft, kWeftOutside},
      .workload = plainGets(),
      .takeTurn = [&](Rotation& rotation, std::size_t index) {
        return takeSteadyTurn(rotation, index, load);
      }};
  const auto comparisons = compareInTurns(choice.jobs, plan, effort);

  const auto rate = formatNumber(load.rate) + " gets/s";
  Report report{
      .tables = {turnTable("steady_load", rate, comparisons), harmTable(comparisons)},
      .targets = defaultModeTargets(comparisons),
      .plots = {tailAndBatchPlot("steady", "memcached at " + rate + " beside a batch job",
                                 comparisons, {kSchedIdle, kCpuIdle, kWeft, kWeftOutside})}};
  finishReport(report, comparisons, choice, effort);
  if (cycles > 0) measureCoreCycles(cycles, load.rate, report);
  return report;
}

}  // namespace

Experiment colocationExperiment() {
  return {.name = "colocation",
          .summary = "memcached beside six batch jobs: Weft against SCHED_IDLE (needs root)",
          .defaultRounds = 12,
          .defaultSeconds = 0.2,
          .flags = {"rate", "cycles", "job"},
          .run = run};
}

}  // namespace weft::bench
