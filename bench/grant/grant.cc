// The time from asking for a core to running on it, after Figure 7.10 of the dissertation.
#include <algorithm>
#include <stdexcept>

#include "arbiter/control.h"
#include "bench/experiment.h"
#include "bench/rounds.h"
#include "grant/actor.h"
#include "grant/allocation.h"
#include "grant/bare_arbiter.h"
#include "testbed/cpu_time.h"
#include "testbed/scoped_arbiter.h"
#include "weft/arbiter/client.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using support::CpuList;

enum class Core { kFree, kHeld, kBusy };

struct Case {
  const char* name;
  const char* shortName;
  Core core;
  bool quiet;
};

constexpr std::array kCases = {
    Case{"free core, back to back", "free core", Core::kFree, false},
    Case{"preemption, back to back", "preemption", Core::kHeld, false},
    Case{"free core, after quiet", "free core, quiet", Core::kFree, true},
    Case{"preemption, after quiet", "preemption, quiet", Core::kHeld, true},
    Case{"core with batch work, after quiet", "batch work, quiet", Core::kBusy, true},
};

constexpr auto kQuiet = 100ms;
// Long enough for the last release to have been dealt with.
constexpr auto kBackToBack = 300us;
constexpr int kQuietSamples = 3;
constexpr int kBackToBackSamples = 100;

// A weft-arbiter with one core to grant. It returns a released core to the unmanaged ones at once,
// so every grant of a free core has to empty it. The experiment owns it, and calls it from its main
// thread.
class Daemon {
 public:
  explicit Daemon(int core) : arbiter_("return_delay_ms = 0\n" + ScopedArbiter::granting({core})) {}

  const std::string& socket() const { return arbiter_.socket(); }
  std::unique_ptr<arbiter::CoreSource> connect(int /*client*/) const {
    return arbiter::connect({.socket = socket()});
  }
  void joinUnmanaged() const { arbiter::joinUnmanaged(socket()); }

  // The µs of CPU time that it uses in the next second.
  double watchCpuTime() {
    sleepFor(300ms);
    const CpuMeter meter(arbiter_.process().pid());
    sleepFor(1s);
    return 1e6 * meter.used().count();
  }

 private:
  ScopedArbiter arbiter_;
};

struct Timings {
  Samples all;
  // Of each round.
  Samples slowest;
};

// The same processes around either arbiter, and what they have measured.
struct Cast {
  template <typename Arbiter>
  Cast(const Arbiter& arbiter, const CpuList& cpus)
      : batch([&] { arbiter.joinUnmanaged(); }, static_cast<int>(cpus.size())),
        rival([&] { return arbiter.connect(1); }, /*priority=*/5, cpus.back()),
        asker([&] { return arbiter.connect(0); }, /*priority=*/2, cpus.back()) {}

  void measure(std::size_t index) {
    const Case& chosen = kCases.at(index);
    const Actor* holder = chosen.core == Core::kHeld ? &rival : nullptr;
    rival.hold(holder != nullptr);
    batch.setBusy(chosen.core == Core::kBusy);
    const Samples taken = chosen.quiet ? asker.measure(kQuietSamples, kQuiet, holder)
                                       : asker.measure(kBackToBackSamples, kBackToBack, holder);
    timings[index].all.insert(timings[index].all.end(), taken.begin(), taken.end());
    timings[index].slowest.push_back(std::ranges::max(taken));
    batch.setBusy(false);
    rival.hold(false);
  }

  Bystander batch;
  Actor rival;
  Actor asker;
  std::array<Timings, kCases.size()> timings;
};

struct Results {
  std::array<Timings, kCases.size()> weft, bare;
  Samples moves;
  // Without constraints, and with.
  std::array<Samples, 2> allocations;
  double idleUs = 0;
  double holdingUs = 0;
  std::uint64_t forcedReleases = 0;
};

Results measure(int rounds) {
  const CpuList cpus = requireCpus(2);
  requireArbiter();
  const std::string scope = "weft-grant-" + std::to_string(::getpid());
  Daemon daemon(cpus.back());
  const BareArbiter floor(scope + "-bare", cpus);
  Cast weft(daemon, cpus);
  Cast bare(floor, cpus);

  Results results;
  runShuffledRounds(rounds, 2 * kCases.size() + 2, [&](std::size_t index) {
    if (index < 2 * kCases.size()) {
      (index % 2 == 0 ? weft : bare).measure(index / 2);
    } else if (index % 2 == 0) {
      const Bystander sleeper([&] { floor.joinUnmanaged(); }, /*threads=*/1);
      for (int sample = 0; sample < kQuietSamples; ++sample) {
        sleepFor(kQuiet);
        results.moves.push_back(floor.timeMove(sleeper.pid()));
      }
    } else {
      for (const bool constrained : {false, true}) {
        const Samples taken = timeAllocations(kBackToBackSamples, constrained);
        Samples& all = results.allocations.at(constrained ? 1 : 0);
        all.insert(all.end(), taken.begin(), taken.end());
      }
    }
  });
  results.weft = weft.timings;
  results.bare = bare.timings;
  results.idleUs = daemon.watchCpuTime();
  weft.rival.hold(true);
  results.holdingUs = daemon.watchCpuTime();
  results.forcedReleases = arbiter::queryStatus(daemon.socket()).forcedReleases;
  return results;
}

Table grantTable(const Results& results) {
  Table table{"grants",
              "From the request to running on the core",
              {{"case", "Case"},
               {"samples", "Samples"},
               {"us", "µs"},
               {"slowest_us", "A round's slowest µs"},
               {"bare_us", "Bare µs"},
               {"bare_slowest_us", "Bare, slowest µs"}}};
  for (std::size_t index = 0; index < kCases.size(); ++index) {
    const Timings& weft = results.weft[index];
    const Timings& bare = results.bare[index];
    table.rows.push_back({kCases[index].name, static_cast<double>(weft.all.size()),
                          summarize(weft.all), summarize(weft.slowest), summarize(bare.all),
                          summarize(bare.slowest)});
  }
  return table;
}

Table costTable(const Results& results) {
  return {"costs",
          "Other costs",
          {{"figure", "Figure"}, {"value_us", "µs", 1}},
          {{"move a thread between cpusets, after quiet", summarize(results.moves)},
           {"allocate 256 CPUs to 64 applications", summarize(results.allocations[0])},
           {"the same with constraints", summarize(results.allocations[1])},
           {"arbiter's CPU time a second, idle", results.idleUs},
           {"the same with a core granted", results.holdingUs}}};
}

std::vector<Target> targetsOf(const Results& results) {
  std::vector<Target> targets;
  const auto add = [&](const std::string& name, const Samples& times, double other, double limit) {
    targets.push_back(atMost(name, summarize(ratios(times, other)), limit));
  };
  double fastest = median(results.weft[0].all);
  for (std::size_t index = 0; index < kCases.size(); ++index) {
    const std::string name = kCases[index].name;
    const Samples& grants = results.weft[index].all;
    fastest = std::min(fastest, median(grants));
    add(name + " / bare", grants, median(results.bare[index].all), 1.5);
    if (kCases[index].quiet) add(name + " / move", grants, median(results.moves), 0.05);
  }
  add("allocation / fastest grant", results.allocations[0], fastest, 1);
  add("the same with constraints", results.allocations[1], fastest, 1);
  targets.push_back(atMost("CPU time when idle, µs", single(results.idleUs), 0));
  return targets;
}

Plot grantPlot(const Results& results) {
  Panel panel{.yLabel = "µs", .series = {{"Weft"}, {"Bare cpuset writes"}}};
  for (std::size_t index = 0; index < kCases.size(); ++index) {
    panel.categories.emplace_back(kCases[index].shortName);
    panel.series[0].y.push_back(summarize(results.weft[index].all));
    panel.series[1].y.push_back(summarize(results.bare[index].all));
  }
  return {"times", "From the request to running on the core", 1, {panel}};
}

Report run(const Effort& effort) {
  const Results results = measure(effort.rounds);
  return {{grantTable(results), costTable(results)},
          targetsOf(results),
          {grantPlot(results)},
          {effort.describe() + " The samples are single grants. Quiet lasts 100 ms.",
           "Bare is the same cpuset writes, with a futex for each wake-up and nothing else.",
           std::to_string(results.forcedReleases) + " cores were taken by force."}};
}

}  // namespace

Experiment grantExperiment() {
  return {.name = "grant",
          .summary = "From asking the arbiter for a core to running on it (needs root)",
          .defaultRounds = 15,
          .run = run};
}

}  // namespace weft::bench
