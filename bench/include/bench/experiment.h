// To add an experiment, write a function that returns its Experiment, declare it at the end of this
// file, and list it in main.cc.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/report.h"

namespace weft::bench {

struct Experiment {
  std::string name;
  std::string summary;
  // How many rounds it runs unless --rounds is given.
  int defaultRounds = 1;
  // Names of the gflags that it defines for itself.
  std::vector<std::string> flags;
  // Throws, with cause and remedy, if this machine cannot run it.
  std::function<Report(int rounds)> run;
};

Experiment colocationExperiment();
Experiment grantExperiment();
Experiment estimatorExperiment();
Experiment memcachedExperiment();
Experiment primitivesExperiment();
Experiment soakExperiment();
Experiment echoExperiment();

}  // namespace weft::bench
