#include "weft_batches.h"

#include <algorithm>
#include <functional>
#include <stdexcept>

#include "floors.h"
#include "two_cores.h"
#include "weft_cases.h"

namespace weft::bench {
namespace {

using peers::Run;
using namespace std::chrono_literals;

struct Case {
  std::string name;
  std::function<double(const Run&)> measure;
};

Case signalCase(const std::string& name, const SignalCase& setup) {
  return {name, [setup](const Run& run) { return measureSignal(run, setup); }};
}

std::vector<Case> basicCases() {
  return {{"create", measureCreate},
          signalCase("signal", {}),
          signalCase("signal-parked", {.targetIsParked = true}),
          {"signal-in-turn", measureSignalsInTurn},
          {"notify", measureNotify},
          {"exit", measureExitTurnaround},
          {"yield", [](const Run& run) { return measureYield(run, 2); }},
          {"null-yield", [](const Run& run) { return measureYield(run, 1); }},
          {"fan-out", measureFanOut},
          {"chain", measureChain}};
}

std::vector<Case> crowdedCases() {
  std::vector<Case> cases;
  for (const int others : kOtherThreads) {
    for (const bool restless : {false, true}) {
      cases.push_back(signalCase(crowdedSignalName(others, restless), {others, restless}));
    }
  }
  return cases;
}

std::vector<std::string> namesOf(const std::vector<Case>& cases) {
  std::vector<std::string> names(cases.size());
  std::ranges::transform(cases, names.begin(), &Case::name);
  return names;
}

Case caseNamed(const std::string& name) {
  for (const auto& cases : {basicCases(), crowdedCases()}) {
    const auto found = std::ranges::find(cases, name, &Case::name);
    if (found != cases.end()) return *found;
  }
  throw std::invalid_argument("there is no case " + name + "; see weft-bench primitives --help");
}

std::function<void()> startOnCpuB(const std::function<void()>& body) {
  return [thread = createThreadOrWait(body, kOnCpuB)] {
    while (!join(thread, 0s)) {
    }
  };
}

}  // namespace

std::vector<std::string> basicCaseNames() { return namesOf(basicCases()); }

std::vector<std::string> crowdedCaseNames() { return namesOf(crowdedCases()); }

std::optional<Batch> takeWeftBatch(const Run& run) {
  const Case chosen = caseNamed(run.name);
  Batch batch{.caseName = run.name};
  std::optional<double> floor;
  runOnTwoCores(run.cpuA, run.cpuB, [&] {
    batch.switchFloor = measureSwitchFloor(1ms);
    const double before = measureStoreFloor(startOnCpuB);
    batch.value = chosen.measure(run);
    floor = steadyFloor(before, measureStoreFloor(startOnCpuB));
  });
  if (!floor) return std::nullopt;
  batch.storeFloor = *floor;
  return batch;
}

}  // namespace weft::bench
