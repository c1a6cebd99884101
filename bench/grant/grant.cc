// The time from asking for a core to running on it, after Figure 7.10 of the dissertation.
#include <fstream>
#include <stdexcept>

#include "arbiter/control.h"
#include "bench/experiment.h"
#include "bench/programs.h"
#include "bench/rounds.h"
#include "bench/temporary_directory.h"
#include "grant/actor.h"
#include "grant/allocation.h"
#include "grant/bare_arbiter.h"
#include "weft/arbiter/client.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;
using support::CpuList;

enum class Core { kFree, kHeld, kBusy };

struct Case {
  const char* name;
  Core core;
  bool quiet;
};

constexpr std::array kCases = {
    Case{"free core, back to back", Core::kFree, false},
    Case{"preemption, back to back", Core::kHeld, false},
    Case{"free core, after quiet", Core::kFree, true},
    Case{"preemption, after quiet", Core::kHeld, true},
    Case{"core with batch work, after quiet", Core::kBusy, true},
};

constexpr auto kQuiet = 100ms;
// Long enough for the last release to have been dealt with.
constexpr auto kBackToBack = 300us;
constexpr int kQuietSamples = 3;
constexpr int kBackToBackSamples = 100;

// A weft-arbiter with one core to grant, which it gives back at once: so every grant of a free core
// has to empty it.
class Daemon {
 public:
  Daemon(const std::string& scope, const CpuList& cpus) {
    const std::string config = directory_.file("arbiter.toml");
    std::ofstream(config) << "return_delay_ms = 0\nreserved_cpus = '"
                          << support::formatCpuList({cpus.begin(), cpus.end() - 1}) << "'\n";
    process_.emplace(CommandLine{besideThisProgram("weft-arbiter"), "--scope=" + scope,
                                 "--socket=" + socket(), "--config=" + config});
    awaitStart(*process_, "the arbiter", [this] {
      try {
        arbiter::queryStatus(socket());
        return true;
      } catch (const std::runtime_error&) {
        return false;
      }
    });
  }

  std::string socket() const { return directory_.file("arbiter.sock"); }
  std::unique_ptr<arbiter::CoreSource> connect(int /*client*/) const {
    return arbiter::connect({.socket = socket()});
  }
  void joinUnmanaged() const { arbiter::joinUnmanaged(socket()); }

  // The µs of CPU time that it uses in the next second.
  double watchCpuTime() const {
    clockid_t clock = 0;
    ::clock_getcpuclockid(process_->pid(), &clock);
    const auto used = [&] {
      timespec time{};
      if (::clock_gettime(clock, &time) != 0) support::throwErrno("cannot time the arbiter");
      return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    };
    sleepFor(300ms);
    const auto before = used();
    sleepFor(1s);
    return inMicros(used() - before);
  }

 private:
  TemporaryDirectory directory_;
  std::optional<support::ChildProcess> process_;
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
    samples[index].insert(samples[index].end(), taken.begin(), taken.end());
    batch.setBusy(false);
    rival.hold(false);
  }

  Bystander batch;
  Actor rival;
  Actor asker;
  std::array<Samples, kCases.size()> samples;
};

struct Results {
  std::array<Samples, kCases.size()> weft, bare;
  Samples moves;
  // Without constraints, and with.
  std::array<Samples, 2> allocations;
  double idleUs = 0;
  double holdingUs = 0;
  std::uint64_t forcedReleases = 0;
};

Results measure(int rounds) {
  const CpuList cpus = arbiter::Hierarchy().effectiveCpus("");
  if (cpus.size() < 2) throw std::runtime_error("there is no CPU to grant; it takes two");
  const std::string scope = "weft-grant-" + std::to_string(::getpid());
  const Daemon daemon(scope, cpus);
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
  results.weft = weft.samples;
  results.bare = bare.samples;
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
               {"p50_us", "p50 us", 1},
               {"p90_us", "p90 us", 1},
               {"p99_us", "p99 us", 1},
               {"bare_p50_us", "Bare p50 us", 1},
               {"bare_p99_us", "Bare p99 us", 1}}};
  for (std::size_t index = 0; index < kCases.size(); ++index) {
    const Samples& weft = results.weft[index];
    const Samples& bare = results.bare[index];
    table.rows.push_back({kCases[index].name, static_cast<double>(weft.size()), median(weft),
                          percentile(weft, 90), percentile(weft, 99), median(bare),
                          percentile(bare, 99)});
  }
  return table;
}

Table costTable(const Results& results) {
  return {"costs",
          "Other costs",
          {{"figure", "Figure"}, {"value_us", "us", 1}},
          {{"move a thread between cpusets, after quiet", median(results.moves)},
           {"allocate 256 CPUs to 64 applications", median(results.allocations[0])},
           {"the same with constraints", median(results.allocations[1])},
           {"arbiter's CPU time a second, idle", results.idleUs},
           {"the same with a core granted", results.holdingUs}}};
}

Table targetTable(const Results& results) {
  Table table{
      "targets",
      "Weft against its targets",
      {{"figure", "Figure"}, {"value", "Measured", 3}, {"limit", "Limit", 3}, {"met", "Met"}}};
  const auto add = [&](const std::string& figure, double value, double limit) {
    table.rows.push_back({figure, value, limit, value <= limit ? "yes" : "no"});
  };
  double fastest = median(results.weft[0]);
  for (std::size_t index = 0; index < kCases.size(); ++index) {
    const std::string name = kCases[index].name;
    const double grant = median(results.weft[index]);
    fastest = std::min(fastest, grant);
    add(name + " / bare", grant / median(results.bare[index]), 1.5);
    if (kCases[index].quiet) add(name + " / move", grant / median(results.moves), 0.05);
  }
  add("slower allocation / fastest grant",
      std::max(median(results.allocations[0]), median(results.allocations[1])) / fastest, 1);
  add("CPU time when idle, us", results.idleUs, 0);
  return table;
}

Report run(int rounds) {
  const Results results = measure(rounds);
  return {{grantTable(results), costTable(results), targetTable(results)},
          {std::to_string(rounds) + " rounds in shuffled order. Quiet lasts 100 ms.",
           "Bare is the same cpuset writes, with a futex for each wake-up and nothing else.",
           std::to_string(results.forcedReleases) + " cores were taken by force."}};
}

}  // namespace

Experiment grantExperiment() {
  return {.name = "grant",
          .summary = "from asking the arbiter for a core to running on it (needs root)",
          .defaultRounds = 15,
          .run = run};
}

}  // namespace weft::bench
