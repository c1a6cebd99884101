// weft-bench: runs one experiment, or all of them, and reports.

#include <gflags/gflags.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <optional>
#include <sstream>

#include "bench/experiment.h"
#include "bench/progress.h"
#include "output/result_folder.h"
#include "support/commands.h"
#include "testbed/cpu_time.h"

DEFINE_bool(json, false, "print the results as JSON");
DEFINE_string(out, "", "a new folder for JSON, plots and an HTML page (all: weft-bench-DATE)");
DEFINE_bool(quick, false, "only see that it works: one short round of a few cases");
DEFINE_int32(rounds, 0, "how often to measure each case (default: the experiment's own number)");
DEFINE_double(seconds, 0, "length of one measurement (default: the experiment's own)");

namespace weft::bench {
namespace {

constexpr double kQuickSeconds = 0.1;

std::vector<Experiment> experiments() {
  return {
      primitivesExperiment(),  //
      grantExperiment(),       //
      podsExperiment(),        //
      estimatorExperiment(),   //
      decisionsExperiment(),   //
      echoExperiment(),        //
      rpcExperiment(),         //
      gatewayExperiment(),     //
      memcachedExperiment(),   //
      batchingExperiment(),    //
      colocationExperiment(),  //
      rampExperiment(),        //
      lightExperiment(),       //
      burstExperiment(),       //
      capacityExperiment(),    //
      idleExperiment(),        //
      modesExperiment(),       //
      webExperiment(),         //
      offExperiment(),         //
      realisticExperiment(),   //
      mixedExperiment(),       //
      skewExperiment(),        //
      soakExperiment(),        //
  };
}

Effort effortFor(const Experiment& experiment) {
  Effort effort{.rounds = FLAGS_quick ? 1 : experiment.defaultRounds, .quick = FLAGS_quick};
  if (support::isGiven("rounds")) effort.rounds = FLAGS_rounds;
  if (experiment.defaultSeconds > 0) {
    double seconds = FLAGS_quick ? kQuickSeconds : experiment.defaultSeconds;
    if (support::isGiven("seconds")) seconds = FLAGS_seconds;
    effort.length = std::chrono::duration_cast<Clock::duration>(Seconds(seconds));
  }
  return effort;
}

// The flags that bear on what it measures.
std::vector<std::string> flagsOf(const Experiment& experiment) {
  std::vector<std::string> flags = {"quick", "rounds"};
  if (experiment.defaultSeconds > 0) flags.emplace_back("seconds");
  flags.insert(flags.end(), experiment.flags.begin(), experiment.flags.end());
  return flags;
}

Result unmeasured(const Experiment& experiment) {
  Result result{experiment.name, experiment.summary, "weft-bench " + experiment.name};
  for (const auto& flag : flagsOf(experiment)) {
    if (!support::isGiven(flag.c_str())) continue;
    const auto given = gflags::GetCommandLineFlagInfoOrDie(flag.c_str());
    std::ostringstream text;
    text << " --" << flag << '=';
    // gflags would write 0.4 with seventeen digits.
    if (given.type == "double") {
      text << std::stod(given.current_value);
    } else {
      text << given.current_value;
    }
    result.command += text.view();
  }
  return result;
}

Result measure(const Experiment& experiment) {
  Result result = unmeasured(experiment);
  const StealMeter stolen;
  const auto start = Clock::now();
  result.report = experiment.run(effortFor(experiment));
  result.duration = Clock::now() - start;
  result.stolenPercent = stolen.read().percent();
  return result;
}

// One experiment's trouble does not cost the others' results.
Result tryToMeasure(const Experiment& experiment) {
  try {
    return measure(experiment);
  } catch (const std::exception& error) {
    throwIfInterrupted();
    Result result = unmeasured(experiment);
    const bool unavailable = dynamic_cast<const Unavailable*>(&error) != nullptr;
    result.status = unavailable ? Result::Status::kSkipped : Result::Status::kFailed;
    result.problem = error.what();
    return result;
  }
}

std::string datedName() {
  const std::time_t time = std::time(nullptr);
  std::tm parts{};
  char name[64];
  return {name,
          std::strftime(name, sizeof name, "weft-bench-%F-%H%M%S", ::localtime_r(&time, &parts))};
}

// Checks the flags, and whatever else could otherwise fail only at the end.
std::optional<ResultFolder> prepare(bool needsFolder) {
  if (support::isGiven("rounds")) support::requireRange("rounds", FLAGS_rounds, 1, 100'000);
  if (support::isGiven("seconds")) support::requireRange("seconds", FLAGS_seconds, 0.05, 60);
  if (!needsFolder && !support::isGiven("out")) return std::nullopt;
  ResultFolder folder(support::isGiven("out") ? FLAGS_out : datedName());
  if (!isInstalled("gnuplot")) {
    std::fputs("weft-bench: there will be no plots; install gnuplot to get them\n", stderr);
  }
  return folder;
}

void print(const Results& results) {
  std::fputs((FLAGS_json ? formatAsJson(results) : formatAsText(results)).c_str(), stdout);
}

// Leaves no progress line in front of what comes next, be it an error.
struct ProgressEraser {
  ~ProgressEraser() { showProgress(""); }
};

int runOne(const Experiment& experiment) {
  auto folder = prepare(false);
  runInterruptibly([&] {
    Results results{describeMachine()};
    {
      const ProgressEraser eraser;
      results.experiments.push_back(measure(experiment));
    }
    print(results);
    if (folder) folder->write(results);
  });
  return 0;
}

int runAll() {
  auto folder = prepare(true);
  auto chosen = experiments();
  std::erase_if(chosen, [](const Experiment& experiment) { return !experiment.isPartOfAll; });
  Results results{describeMachine()};
  runInterruptibly([&] {
    for (const Experiment& experiment : chosen) {
      const auto heading = std::to_string(results.experiments.size() + 1) + "/" +
                           std::to_string(chosen.size()) + " " + experiment.name + ": ";
      setProgressHeading(heading);
      {
        const ProgressEraser eraser;
        showProgress("starting");
        results.experiments.push_back(tryToMeasure(experiment));
      }
      std::fprintf(stderr, "%s%s\n", heading.c_str(), results.experiments.back().outcome().c_str());
      folder->write(results);
    }
  });
  if (FLAGS_json) print(results);
  std::fprintf(stderr, "The results are in %s\n", folder->page().c_str());
  return std::ranges::count(results.experiments, Result::Status::kFailed, &Result::status) > 0 ? 1
                                                                                               : 0;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft;
  support::Program program{"weft-bench", "Measures Weft on this machine.", "experiment"};
  program.commands.push_back(
      {.name = "all",
       .summary = "Every experiment but the soak, with plots and an HTML page",
       .flags = {"quick", "rounds", "seconds", "json", "out"},
       .run = [](const auto&) { return bench::runAll(); }});
  for (const auto& experiment : bench::experiments()) {
    auto flags = bench::flagsOf(experiment);
    flags.insert(flags.end(), {"json", "out"});
    program.commands.push_back(
        {.name = experiment.name,
         .summary = experiment.summary,
         .flags = flags,
         .run = [experiment](const auto&) { return bench::runOne(experiment); }});
  }
  return support::dispatch(program, argc, argv);
}
