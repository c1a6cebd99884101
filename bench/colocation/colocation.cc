// memcached beside a batch job, stock and on Weft. docs/performance.md gives the method.

#include <gflags/gflags.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <fstream>
#include <limits>

#include "bench/experiment.h"
#include "bench/interruption.h"
#include "bench/rounds.h"
#include "bench/statistics.h"
#include "bench/testbed.h"
#include "cli/commands.h"
#include "colocation/core_cycle.h"

DEFINE_double(rate, 20'000, "requests per second (default: 20000)");
DEFINE_double(seconds, 2, "length of one measurement (default: 2)");
DEFINE_int32(cycles, 20, "how often the load starts and stops (default: 20)");

namespace weft::bench {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr auto kWarmUp = std::chrono::milliseconds(400);
// Replies per window. The median of the windows' p99 leaves out the machine's occasional stalls,
// and keeps whatever delays the server all the time.
constexpr std::ptrdiff_t kWindow = 1000;
constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

struct Setup {
  const char* name;
  Server server;
  Batch batch;
};

enum SetupIndex { kAlone, kBesideBatch, kBesideIdleBatch, kOnWeft };
constexpr std::array kSetups = {
    Setup{"stock, alone", Server::kStock, Batch::kNone},
    Setup{"stock, batch at nice 0", Server::kStock, Batch::kNice0},
    Setup{"stock, batch at SCHED_IDLE", Server::kStock, Batch::kSchedIdle},
    Setup{"Weft, batch at nice 0", Server::kWeft, Batch::kNice0},
};

// One sample per round.
struct SteadyLoad {
  Samples p50;
  Samples p99;
  Samples p999;
  Samples batchRate;
  Samples batchRateOnServerCpus;
  Samples stolenPercent;
  // One per window instead.
  Samples windowP99;
  double wrong = 0;
  double missing = 0;
};
using SteadyLoads = std::array<SteadyLoad, kSetups.size()>;

struct ChangingLoad {
  Samples arrivalMs;
  Samples returnMs;
  double pinAttempts = 0;
  double productsOnCore = 0;
  double badReplies = 0;
  double idleCores = 0;
  double idleCpuPercent = 0;
};

Clock::duration measurementTime() {
  return std::chrono::duration_cast<Clock::duration>(Seconds(FLAGS_seconds));
}

// For how long a hypervisor has withheld this machine's CPUs, summed over them.
double stolenSeconds() {
  constexpr int kStealColumn = 8;
  std::ifstream counters("/proc/stat");
  std::string label;
  counters >> label;
  double ticks = 0;
  for (int column = 1; column <= kStealColumn; ++column) counters >> ticks;
  return counters ? ticks / static_cast<double>(::sysconf(_SC_CLK_TCK)) : kNoValue;
}

void measureSteadyLoad(const Setup& setup, SteadyLoad& samples) {
  Testbed testbed(setup.server, setup.batch);
  const ScopedPlacement placed(testbed.observerPlacement());
  const auto productsOn = [&](const support::CpuList& cpus) {
    if (setup.batch == Batch::kNone) return kNoValue;
    return static_cast<double>(testbed.batchJob().productsOn(cpus));
  };

  testbed.load().start({{FLAGS_rate, kWarmUp + measurementTime()}});
  sleepFor(kWarmUp);
  const auto warmUp = testbed.load().take();
  const auto start = Clock::now();
  const double stolenBefore = stolenSeconds();
  const double before = productsOn(testbed.cpus());
  const double beforeOnServerCpus = productsOn(testbed.serverCpus());
  const auto result = testbed.load().finish();
  const double elapsed = Seconds(Clock::now() - start).count();

  samples.batchRate.push_back((productsOn(testbed.cpus()) - before) / elapsed);
  samples.batchRateOnServerCpus.push_back((productsOn(testbed.serverCpus()) - beforeOnServerCpus) /
                                          elapsed);
  samples.stolenPercent.push_back(100 * (stolenSeconds() - stolenBefore) / elapsed);
  samples.p50.push_back(median(result.latenciesUs));
  samples.p99.push_back(percentile(result.latenciesUs, 99));
  samples.p999.push_back(percentile(result.latenciesUs, 99.9));
  const auto& all = result.latenciesUs;
  for (auto window = all.begin(); all.end() - window >= kWindow; window += kWindow) {
    samples.windowP99.push_back(percentile(Samples(window, window + kWindow), 99));
  }
  samples.wrong += static_cast<double>(warmUp.wrong + result.wrong);
  samples.missing += static_cast<double>(warmUp.missing + result.missing);
}

ChangingLoad measureChangingLoad() {
  Testbed testbed(Server::kWeft, Batch::kNice0);
  ChangingLoad result;
  for (int number = 1; number <= FLAGS_cycles; ++number) {
    showProgress("cycle " + std::to_string(number) + " of " + std::to_string(FLAGS_cycles));
    const auto cycle = runCoreCycle(testbed, FLAGS_rate);
    if (cycle.arrivalMs) result.arrivalMs.push_back(*cycle.arrivalMs);
    if (cycle.returnMs) result.returnMs.push_back(*cycle.returnMs);
    result.pinAttempts += static_cast<double>(cycle.pinAttempts);
    result.productsOnCore += static_cast<double>(cycle.productsOnCore);
    result.badReplies += static_cast<double>(cycle.replies.wrong + cycle.replies.missing);
  }

  showProgress("idle");
  settle(testbed);
  const auto start = Clock::now();
  const auto cpuTime = testbed.memcached().cpuTime();
  const auto noteCores = [&] {
    result.idleCores = std::max<double>(result.idleCores, testbed.coresHeld());
    return false;
  };
  waitUntil(noteCores, 2 * measurementTime(), std::chrono::milliseconds(20));
  result.idleCpuPercent =
      100 * Seconds(testbed.memcached().cpuTime() - cpuTime) / (Clock::now() - start);
  return result;
}

Table steadyLoadTable(const SteadyLoads& loads) {
  Table table{"steady_load",
              formatNumber(FLAGS_rate) + " gets/s; medians over the rounds",
              {{"setup", "memcached"},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"p99_lowest_us", "lowest"},
               {"p99_highest_us", "highest"},
               {"p99_median_window_us", "by window"},
               {"p999_us", "p99.9 µs"},
               {"wrong", "Wrong"},
               {"missing", "Missing"},
               {"batch_per_second", "Batch/s"},
               {"batch_on_server_cpus_per_second", "on server's CPUs"},
               {"stolen_percent", "Stolen %", 1}}};
  for (std::size_t index = 0; index < loads.size(); ++index) {
    const auto& load = loads[index];
    table.rows.push_back({kSetups[index].name, median(load.p50), median(load.p99),
                          percentile(load.p99, 0), percentile(load.p99, 100),
                          median(load.windowP99), median(load.p999), load.wrong, load.missing,
                          median(load.batchRate), median(load.batchRateOnServerCpus),
                          median(load.stolenPercent)});
  }
  return table;
}

Table cycleTable(const ChangingLoad& changing) {
  Table table{"core_cycles",
              "Load started and stopped " + std::to_string(FLAGS_cycles) + " times",
              {{"event", "Core"},
               {"times", "Times"},
               {"median_ms", "Median ms", 1},
               {"slowest_ms", "Slowest ms", 1}}};
  const auto add = [&](const char* event, const Samples& times) {
    table.rows.push_back(
        {event, static_cast<double>(times.size()), median(times), percentile(times, 100)});
  };
  add("arrives", changing.arrivalMs);
  add("returns", changing.returnMs);
  return table;
}

Table targetTable(const SteadyLoads& steady, const ChangingLoad& changing) {
  Table table{
      "targets",
      "Weft against its targets",
      {{"figure", "Figure"}, {"value", "Measured", 3}, {"limit", "Limit", 3}, {"met", "Met"}}};
  const auto add = [&](const char* figure, double value, double limit) {
    table.rows.push_back({figure, value, limit, value <= limit ? "yes" : "no"});
  };
  // A cycle in which the core did not come, or did not go, leaves no slowest time.
  const auto slowest = [](const Samples& times) {
    return std::ssize(times) == FLAGS_cycles ? percentile(times, 100) : kNoValue;
  };
  const auto& weft = steady[kOnWeft];
  add("p99 / stock's beside the batch job", median(weft.p99) / median(steady[kBesideBatch].p99),
      0.05);
  add("p99 / stock's alone", median(weft.p99) / median(steady[kAlone].p99), 1.25);
  add("wrong or missing replies", weft.wrong + weft.missing + changing.badReplies, 0);
  add("batch products on a granted core",
      changing.pinAttempts > 0 ? changing.productsOnCore : kNoValue, 0);
  add("slowest arrival of the core, ms", slowest(changing.arrivalMs), 50);
  add("slowest return of the core, ms", slowest(changing.returnMs), 1000);
  add("cores held when idle", changing.idleCores, 0);
  add("CPU used when idle, %", changing.idleCpuPercent, 1);
  return table;
}

std::string compareWithIdleBatch(const SteadyLoads& steady) {
  const auto ratio = [&](Samples SteadyLoad::*figure) {
    return formatNumber(median(steady[kOnWeft].*figure) / median(steady[kBesideIdleBatch].*figure),
                        2);
  };
  return "Against stock with the batch job at SCHED_IDLE, Weft has " + ratio(&SteadyLoad::p99) +
         " times the p99 and " + ratio(&SteadyLoad::batchRate) + " times the batch throughput.";
}

Report run(int rounds) {
  cli::requireRange("rate", FLAGS_rate, 1, 1'000'000);
  cli::requireRange("seconds", FLAGS_seconds, 0.1, 60);
  cli::requireRange("cycles", FLAGS_cycles, 1, 500);

  // First, because it fails at once on a machine that cannot run an arbiter.
  const auto changing = measureChangingLoad();
  SteadyLoads steady;
  runShuffledRounds(rounds, kSetups.size(),
                    [&](std::size_t index) { measureSteadyLoad(kSetups[index], steady[index]); });

  Report report{
      {steadyLoadTable(steady), cycleTable(changing), targetTable(steady, changing)},
      {std::to_string(rounds) + " rounds of " + formatNumber(FLAGS_seconds, 1) +
           " s in shuffled order. Batch work is counted in matrix products.",
       "The batch workers tried " + formatNumber(changing.pinAttempts) +
           " times to pin themselves to a granted core.",
       compareWithIdleBatch(steady),
       "By window: the median p99 of " + formatNumber(kWindow) + " consecutive replies.",
       "Stolen: the share of one CPU that a hypervisor withheld. From 1% on it sets p99."}};
  if (!mayUseRealTime()) {
    report.notes.emplace_back(
        "Real-time priority was refused, so latencies include the generator's waits for its CPU.");
  }
  return report;
}

}  // namespace

Experiment colocationExperiment() {
  return {.name = "colocation",
          .summary = "memcached beside a batch job, stock and on Weft (needs root)",
          .defaultRounds = 7,
          .flags = {"rate", "seconds", "cycles"},
          .run = run};
}

}  // namespace weft::bench
