// weft-bench: runs one experiment and prints its report.

#include <gflags/gflags.h>

#include <cstdio>

#include "bench/experiment.h"
#include "bench/interruption.h"
#include "bench/rounds.h"
#include "cli/commands.h"

DEFINE_bool(json, false, "print the report as JSON");
DEFINE_int32(rounds, 0, "how often to measure each case (default: the experiment's own number)");

namespace weft::bench {
namespace {

std::vector<Experiment> experiments() {
  std::vector<Experiment> all;
  all.push_back(colocationExperiment());
  all.push_back(grantExperiment());
  all.push_back(estimatorExperiment());
  all.push_back(memcachedExperiment());
  all.push_back(primitivesExperiment());
  all.push_back(soakExperiment());
  all.push_back(echoExperiment());
  return all;
}

int runExperiment(const Experiment& experiment) {
  const int rounds = cli::isGiven("rounds") ? FLAGS_rounds : experiment.defaultRounds;
  cli::requireRange("rounds", rounds, 1, 100'000);
  runInterruptibly([&] {
    const auto report = experiment.run(rounds);
    showProgress("");
    const auto format = FLAGS_json ? formatReportAsJson : formatReport;
    std::fputs(format(experiment.name, report).c_str(), stdout);
  });
  return 0;
}

cli::Command commandFor(const Experiment& experiment) {
  cli::Command command{.name = experiment.name,
                       .summary = experiment.summary,
                       .flags = {"json", "rounds"},
                       .run = [experiment](const auto&) { return runExperiment(experiment); }};
  command.flags.insert(command.flags.end(), experiment.flags.begin(), experiment.flags.end());
  return command;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  weft::cli::Program program{"weft-bench", "Measures Weft on this machine.", "experiment"};
  for (const auto& experiment : weft::bench::experiments()) {
    program.commands.push_back(weft::bench::commandFor(experiment));
  }
  return weft::cli::dispatch(program, argc, argv);
}
