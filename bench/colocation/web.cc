// nginx and HAProxy under a steady load beside a batch job: Weft with no flag against stock Linux.
// docs/benchmarks.md gives the method.

#include <gflags/gflags.h>

#include <array>

#include "colocation/comparison_report.h"
#include "colocation/turns.h"
#include "memcached/rate.h"
#include "support/commands.h"

DEFINE_int32(workers, 0,
             "nginx's processes and HAProxy's threads (default: one a CPU, but at least 2)");

namespace weft::bench {
namespace {

using namespace setups;

struct NamedProgram {
  const char* key;
  const char* name;
  WebProgram program;
};
constexpr std::array kPrograms = {NamedProgram{"nginx", "nginx", WebProgram::kNginx},
                                  NamedProgram{"haproxy", "HAProxy", WebProgram::kHaproxy}};

Report run(const Effort& effort) {
  if (support::isGiven("workers")) support::requireRange("workers", FLAGS_workers, 1, 64);
  const LoadStep load{chosenRate(), effort.length};
  const JobChoice choice = chooseJobs(effort, "matrices,x264");
  Workload workload = plainGets();
  workload.protocol = Protocol::kHttp;
  for (const NamedProgram& server : kPrograms) requireWebProgram(server.program);
  requireArbiter();

  const auto rate = formatNumber(load.rate) + " requests/s";
  Report report;
  std::vector<JobComparison> all;
  for (const NamedProgram& server : kPrograms) {
    const TurnPlan plan{
        .compared = {kStockAlone, kNice0, kSchedIdle, kCpuIdle, kWeft, kWeftOutside},
        .workload = workload,
        .webProgram = server.program,
        .workers = FLAGS_workers,
        .takeTurn = [&](Rotation& rotation, std::size_t index) {
          return takeSteadyTurn(rotation, index, load);
        }};
    auto comparisons = compareInTurns(choice.jobs, plan, effort);
    for (JobComparison& comparison : comparisons) comparison.server = server.name;
    const auto title = server.name + (" at " + rate);
    report.tables.push_back(turnTable(server.key, title, comparisons));
    report.plots.push_back(tailAndBatchPlot(server.key, title + " beside a batch job", comparisons,
                                            {kSchedIdle, kCpuIdle, kWeft, kWeftOutside}));
    // The targets and the table of steal cover both servers, and name a comparison by its job.
    for (JobComparison& comparison : comparisons) {
      comparison.job = comparison.server + ", " + comparison.job;
      all.push_back(comparison);
    }
  }
  report.targets = tailTargets(all, 1);
  finishReport(report, all, choice, effort);
  report.notes.emplace_back(
      "Each server answers a GET with its 200-byte path, over connections that stay open. The CPU "
      "time is that of all its workers.");
  return report;
}

}  // namespace

Experiment webExperiment() {
  return {.name = "web",
          .summary = "nginx and HAProxy beside batch jobs: Weft against SCHED_IDLE (needs root)",
          .defaultRounds = 10,
          .defaultSeconds = 0.2,
          .flags = {"rate", "job", "workers"},
          .run = run};
}

}  // namespace weft::bench
