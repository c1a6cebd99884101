// weft-bench primitives: Table 7.2 and Figures 7.1 and 7.9 of Qin's dissertation.

#include <gflags/gflags.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "floors.h"
#include "results.h"
#include "support/commands.h"
#include "testbed/cpu_split.h"
#include "testbed/programs.h"
#include "weft_batches.h"

DEFINE_string(cpus, "", "the two CPUs to use, as in 2,3 (default: on the last two cores)");
DEFINE_int32(batch_ms, 20, "how long each case runs in a round (default: 20)");
DEFINE_string(only, "", "measure only this case, such as create or chain (default: all)");
DEFINE_bool(peers, true, "also measure the other thread systems (default: true)");

namespace weft::bench {
namespace {

using peers::Run;
using namespace std::chrono_literals;

struct Measurement {
  std::string caseName;
  // Nothing if F changed meanwhile.
  std::function<std::optional<Batch>()> take;
};

// The arguments with which another program runs one case.
CommandLine argumentsFor(const Run& run, const std::string& name) {
  return {name, std::to_string(run.cpuA), std::to_string(run.cpuB), std::to_string(FLAGS_batch_ms)};
}

Measurement onStaticWeft(Run run, const std::string& name) {
  run.name = name;
  const auto take = [run] {
    auto batch = takeWeftBatch(run);
    if (batch) batch->system = kStaticWeft;
    return batch;
  };
  return {name, take};
}

Measurement onSharedWeft(const Run& run, const std::string& name) {
  const auto take = [=]() -> std::optional<Batch> {
    support::ChildProcess process(CommandLine{besideThisProgram("weft-primitives-shared")} +
                                  argumentsFor(run, name));
    if (process.wait(60s) != 0) {
      requireNoFailure(process, "weft-primitives-shared");
      throw std::runtime_error("weft-primitives-shared hung in " + name + "; stop other work");
    }
    Batch batch{kSharedWeft, name};
    std::istringstream figures(process.output());
    if (figures >> batch.value >> batch.storeFloor >> batch.switchFloor) return batch;
    return std::nullopt;
  };
  return {name, take};
}

std::vector<Measurement> weftMeasurements(const Run& run) {
  std::vector<Measurement> all;
  for (const auto& name : basicCaseNames()) {
    all.push_back(onStaticWeft(run, name));
    all.push_back(onSharedWeft(run, name));
  }
  for (const auto& name : crowdedCaseNames()) all.push_back(onStaticWeft(run, name));
  return all;
}

struct Peer {
  std::string name;
  CommandLine command;
};

Measurement onPeer(const Run& run, const Peer& peer, const std::string& name) {
  const auto take = [=]() -> std::optional<Batch> {
    const double before = measureStoreFloor(run.cpuA, run.cpuB);
    support::ChildProcess process(peer.command + argumentsFor(run, name));
    if (process.wait(60s) != 0) {
      throw std::runtime_error(peer.name + " failed in " + name + "; rebuild the target `peers`");
    }
    const auto floor = steadyFloor(before, measureStoreFloor(run.cpuA, run.cpuB));
    if (!floor) return std::nullopt;
    return Batch{peer.name, name, std::stod(process.output()), *floor};
  };
  return {name, take};
}

Run chosenRun(bool quick) {
  const auto allowed = requireCpus(2);
  const auto cpus = support::isGiven("cpus") ? support::parseCpuList(FLAGS_cpus)
                                             : spreadOver(availableCores(), 2);
  if (!cpus || cpus->size() != 2 || !std::ranges::includes(allowed, *cpus)) {
    throw support::UsageError("--cpus must name two of the CPUs " +
                              support::formatCpuList(allowed));
  }
  if (quick && !support::isGiven("batch_ms")) FLAGS_batch_ms = 2;
  support::requireRange("batch_ms", FLAGS_batch_ms, 2, 10'000);
  return {"", cpus->front(), cpus->back(), std::chrono::milliseconds(FLAGS_batch_ms)};
}

Report runPrimitives(const Effort& effort) {
  const int rounds = effort.rounds;
  const Run run = chosenRun(effort.quick);
  Report report;
  std::vector<std::string> systems{kStaticWeft, kSharedWeft};
  std::vector<Measurement> measurements = weftMeasurements(run);
  for (Peer peer :
       {Peer{"Boost.Fiber", {"weft-peer-cpp", "fiber"}}, Peer{"Tokio", {"weft-peer-tokio"}},
        Peer{"Go", {"weft-peer-go"}}, Peer{"std::thread", {"weft-peer-cpp", "thread"}}}) {
    if (!FLAGS_peers) break;
    peer.command[0] = besideThisProgram(peer.command[0]);
    if (::access(peer.command[0].c_str(), X_OK) != 0) {
      report.notes.push_back(peer.name + " is left out; build the target `peers` with its tools.");
      continue;
    }
    systems.push_back(peer.name);
    for (const char* name : {"create", "notify", "yield", "null-yield", "fan-out", "chain"}) {
      measurements.push_back(onPeer(run, peer, name));
    }
  }

  if (support::isGiven("only")) {
    std::erase_if(measurements, [](const auto& each) { return each.caseName != FLAGS_only; });
    if (measurements.empty()) {
      throw support::UsageError(
          "--only takes create, signal, signal-parked, signal-in-turn, notify, exit, yield, "
          "null-yield, fan-out or chain");
    }
  }

  std::vector<Batch> batches;
  runShuffledRounds(rounds, measurements.size(), [&](std::size_t index) {
    if (const auto batch = measurements[index].take()) batches.push_back(*batch);
  });
  addResults(report, batches, systems);
  report.notes.push_back(
      std::to_string(rounds) + " rounds in shuffled order on CPUs " + std::to_string(run.cpuA) +
      " and " + std::to_string(run.cpuB) + ", which are near while F is under " +
      formatNumber(kNearBelowNs) + " ns. F changed during " +
      std::to_string(rounds * measurements.size() - batches.size()) + " of " +
      std::to_string(rounds * measurements.size()) + " batches, which are left out.");
  return report;
}

}  // namespace

Experiment primitivesExperiment() {
  return {
      .name = "primitives",
      .summary = "Creating, waking and switching threads, beside the hardware's floors and peers",
      .defaultRounds = 31,
      .flags = {"cpus", "batch_ms", "only", "peers"},
      .run = runPrimitives};
}

}  // namespace weft::bench
