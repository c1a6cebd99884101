// A hosted memcached under mixed load for a long time, while its cores and its arbiter come and go.

#include <gflags/gflags.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <thread>
#include <utility>

#include "bench/experiment.h"
#include "bench/progress.h"
#include "memcached/soak_client.h"
#include "support/commands.h"
#include "support/interruption.h"
#include "testbed/testbed.h"

DEFINE_double(minutes, 10, "how long to go on (default: 10)");

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr int kClients = 4;
// A burst of load has three such phases: before, during and after a disturbance.
constexpr auto kPhase = 300ms;
// Long enough for the cores to be given back.
constexpr auto kPause = 1500ms;

// The server, the arbiter and the clients of the soak experiment, and what it has counted. The
// experiment owns it, and calls it from its main thread.
class Soak {
 public:
  Soak() {
    for (int id = 0; id < kClients; ++id) clients_.emplace_back(server_.port(), id);
  }

  void runCycle();
  Report finish();

 private:
  void disturb();
  void watchCoresFor(Clock::duration duration);
  void sampleResources();

  ScopedArbiter arbiter_;
  const Memcached server_{{.launcher = arbiter_.command("run"),
                           .arguments = {"-t", "61", "-m", "1024"},
                           .user = "root",
                           .reportsHostStatus = true}};
  std::vector<SoakClient> clients_;
  int cycles_ = 0;
  int coresHeld_ = 0;
  double arrivals_ = 0;
  double rivals_ = 0;
  double restarts_ = 0;
  // One sample per cycle.
  Samples residentMb_;
  Samples descriptors_;
  Samples threads_;
};

void Soak::runCycle() {
  std::vector<std::future<void>> outcomes;
  {
    std::vector<std::jthread> bursts;
    for (auto& client : clients_) {
      std::packaged_task<void(std::stop_token)> burst([&client](const std::stop_token& stop) {
        while (!stop.stop_requested()) client.step();
      });
      outcomes.push_back(burst.get_future());
      bursts.emplace_back(std::move(burst));
    }
    watchCoresFor(kPhase);
    disturb();
    watchCoresFor(kPhase);
  }
  for (auto& outcome : outcomes) outcome.get();
  watchCoresFor(kPause);
  sampleResources();
  ++cycles_;
}

void Soak::disturb() {
  if (cycles_ % 2 == 0) {
    const auto everyCore = "--min_cores=" + std::to_string(requireCpus(2).size());
    const Memcached rival(
        {.launcher = arbiter_.command("run") + CommandLine{"--priority=0", everyCore},
         .user = "root"});
    watchCoresFor(kPhase);
    if (!arbiter_.coresOf(rival.pid()).empty()) ++rivals_;
  } else {
    arbiter_.process().stop(cycles_ % 4 == 1 ? SIGKILL : SIGTERM);
    watchCoresFor(kPhase);
    arbiter_.restart();
    ++restarts_;
  }
}

void Soak::watchCoresFor(Clock::duration duration) {
  const auto look = [&] {
    const int cores = server_.hostStatus().cores;
    arrivals_ += std::max(0, cores - std::exchange(coresHeld_, cores));
    return false;
  };
  waitUntil(look, duration, 20ms);
}

void Soak::sampleResources() {
  const auto process = "/proc/" + std::to_string(server_.pid());
  const auto entriesIn = [&](const char* folder) {
    return static_cast<double>(
        std::distance(std::filesystem::directory_iterator(process + folder), {}));
  };
  double pages = 0;
  // The file's second number is the resident pages.
  std::ifstream(process + "/statm") >> pages >> pages;
  residentMb_.push_back(pages * static_cast<double>(::sysconf(_SC_PAGESIZE)) / 1e6);
  descriptors_.push_back(entriesIn("/fd"));
  threads_.push_back(entriesIn("/task"));
}

Report Soak::finish() {
  for (auto& client : clients_) client.checkAll();
  const auto total = [&](std::uint64_t SoakClient::Counts::*count) {
    double sum = 0;
    for (const auto& client : clients_) sum += static_cast<double>(client.counts().*count);
    return sum;
  };
  const Table events{"events",
                     "What happened",
                     {{"event", "Event"}, {"count", "Count"}},
                     {{"requests", total(&SoakClient::Counts::requests)},
                      {"large values", total(&SoakClient::Counts::largeValues)},
                      {"compare-and-swaps", total(&SoakClient::Counts::swaps)},
                      {"connections", total(&SoakClient::Counts::connections)},
                      {"arrivals of a core", arrivals_},
                      {"rivals that took the cores", rivals_},
                      {"restarts of the arbiter", restarts_}}};

  Table resources{"resources", "The server at rest; medians over each fifth of the run"};
  resources.columns = {{"resource", "Resource"}};
  constexpr std::ptrdiff_t kParts = 5;
  for (int part = 1; part <= kParts; ++part) {
    resources.columns.push_back({"fifth_" + std::to_string(part), std::to_string(part), 1});
  }
  const auto add = [&](const char* name, const Samples& samples) {
    auto& row = resources.rows.emplace_back(1, name);
    for (std::ptrdiff_t part = 0; part < kParts; ++part) {
      row.emplace_back(median({samples.begin() + part * cycles_ / kParts,
                               samples.begin() + (part + 1) * cycles_ / kParts}));
    }
  };
  add("resident MB", residentMb_);
  add("descriptors", descriptors_);
  add("threads", threads_);
  return {
      .tables = {events, resources},
      .notes = {
          "Every reply was right, and every acknowledged write was there until the next. A wrong "
          "or missing reply ends the run with an error."}};
}

Report run(const Effort& effort) {
  support::requireRange("minutes", FLAGS_minutes, 0.01, 10'000);
  requireTestbed();
  Soak soak;
  const auto start = Clock::now();
  const std::chrono::duration<double, std::ratio<60>> length(
      effort.quick ? 0.01 : FLAGS_minutes * effort.rounds);
  for (auto now = start; now - start < length; now = Clock::now()) {
    showProgress("soaking", (now - start) / length, start);
    soak.runCycle();
  }
  return soak.finish();
}

}  // namespace

Experiment soakExperiment() {
  return {.name = "soak",
          .summary = "memcached under mixed load while cores and arbiters come and go (needs root)",
          .flags = {"minutes"},
          .isPartOfAll = false,
          .run = run};
}

}  // namespace weft::bench
