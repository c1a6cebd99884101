// To add an experiment, write a function that returns its Experiment, declare it at the end of this
// file, and list it in main.cc.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/report.h"
#include "bench/vocabulary.h"
#include "testbed/needs.h"

namespace weft::bench {

// How thoroughly to measure.
struct Effort {
  int rounds = 1;
  // Of one measurement.
  Clock::duration length{};
  // Only to see that it works: the fewest cases and the smallest sizes.
  bool quick = false;

  // "5 rounds of 2.0 s in shuffled order."
  std::string describe(const std::string& order = "shuffled") const;
};

struct Experiment {
  std::string name;
  std::string summary;
  // What --rounds and --seconds default to. With 0 seconds it does not take that flag.
  int defaultRounds = 1;
  double defaultSeconds = 0;
  // Names of the gflags that it defines for itself.
  std::vector<std::string> flags;
  // Whether `weft-bench all` includes it.
  bool isPartOfAll = true;
  // Throws Unavailable if this machine lacks something, and anything else if the run failed.
  std::function<Report(const Effort& effort)> run;
};

Experiment primitivesExperiment();
Experiment grantExperiment();
Experiment podsExperiment();
Experiment estimatorExperiment();
Experiment decisionsExperiment();
Experiment echoExperiment();
Experiment rpcExperiment();
Experiment gatewayExperiment();
Experiment memcachedExperiment();
Experiment batchingExperiment();
Experiment colocationExperiment();
Experiment rampExperiment();
Experiment lightExperiment();
Experiment burstExperiment();
Experiment capacityExperiment();
Experiment idleExperiment();
Experiment modesExperiment();
Experiment webExperiment();
Experiment offExperiment();
Experiment realisticExperiment();
Experiment mixedExperiment();
Experiment skewExperiment();
Experiment soakExperiment();

}  // namespace weft::bench
