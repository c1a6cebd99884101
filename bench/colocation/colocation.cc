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
#include "support/text.h"

DEFINE_double(rate, 20'000, "requests per second (default: 20000)");
DEFINE_double(seconds, 2, "length of one measurement (default: 2)");
DEFINE_string(job, "all", "the batch job: matrices, faults, x264 or all (default: all)");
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

constexpr Setup kAlone{"stock, alone", Server::kStock, Batch::kNone};

enum SetupIndex { kAtNice0, kAtNice10, kAtSchedIdle, kPinnedAway, kDedicated, kLending };
constexpr std::array kSetups = {
    Setup{"stock, batch at nice 0", Server::kStock, Batch::kNice0},
    Setup{"stock, batch at nice 10", Server::kStock, Batch::kNice10},
    Setup{"stock, batch at SCHED_IDLE", Server::kStock, Batch::kSchedIdle},
    Setup{"stock, batch pinned away", Server::kStock, Batch::kPinnedAway},
    Setup{"Weft, batch at nice 0", Server::kWeft, Batch::kNice0},
    Setup{"Weft --lend, batch at nice 0", Server::kWeftLending, Batch::kNice0},
};

struct NamedJob {
  const char* name;
  Job kind;
};

constexpr std::array kJobs = {NamedJob{"matrices", Job::kMatrices},
                              NamedJob{"faults", Job::kPageFaults}, NamedJob{"x264", Job::kX264}};

// One sample per round.
struct SteadyLoad {
  Samples p50;
  Samples p99;
  Samples p999;
  Samples batchRate;
  Samples stolenPercent;
  // One per window instead.
  Samples windowP99;
  double wrong = 0;
  double missing = 0;
};

// Every setup beside one job.
struct Comparison {
  NamedJob job;
  std::array<SteadyLoad, kSetups.size()> loads;
};

struct SteadyLoads {
  SteadyLoad alone;
  std::vector<Comparison> comparisons;
};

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

void measureSteadyLoad(const Setup& setup, Job job, SteadyLoad& samples) {
  Testbed testbed(setup.server, setup.batch, {}, job);
  const ScopedPlacement placed(testbed.observerPlacement());
  const auto products = [&] {
    if (setup.batch == Batch::kNone) return kNoValue;
    return static_cast<double>(testbed.batchJob().productsOn(testbed.cpus()));
  };

  testbed.load().start({{FLAGS_rate, kWarmUp + measurementTime()}});
  sleepFor(kWarmUp);
  const auto warmUp = testbed.load().take();
  const auto start = Clock::now();
  const double stolenBefore = stolenSeconds();
  const double before = products();
  const auto result = testbed.load().finish();
  const double elapsed = Seconds(Clock::now() - start).count();

  samples.batchRate.push_back((products() - before) / elapsed);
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
              {{"job", "Job"},
               {"setup", "memcached"},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"p99_lowest_us", "lowest"},
               {"p99_highest_us", "highest"},
               {"p99_median_window_us", "by window"},
               {"p999_us", "p99.9 µs"},
               {"wrong", "Wrong"},
               {"missing", "Missing"},
               {"batch_per_second", "Batch/s"},
               {"stolen_percent", "Stolen %", 1}}};
  const auto add = [&](const char* job, const Setup& setup, const SteadyLoad& load) {
    table.rows.push_back({job, setup.name, median(load.p50), median(load.p99),
                          percentile(load.p99, 0), percentile(load.p99, 100),
                          median(load.windowP99), median(load.p999), load.wrong, load.missing,
                          median(load.batchRate), median(load.stolenPercent)});
  };
  add("none", kAlone, loads.alone);
  for (const auto& [job, beside] : loads.comparisons) {
    for (std::size_t index = 0; index < kSetups.size(); ++index) {
      add(job.name, kSetups[index], beside[index]);
    }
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
  Table table{"targets",
              "Weft against its targets",
              {{"job", "Job"},
               {"figure", "Figure"},
               {"value", "Measured", 3},
               {"bound", "Must be"},
               {"limit", "Limit", 3},
               {"met", "Met"}}};
  const char* job = nullptr;
  const auto atMost = [&](const char* figure, double value, double limit) {
    table.rows.push_back({job, figure, value, "at most", limit, value <= limit ? "yes" : "no"});
  };
  const auto atLeast = [&](const char* figure, double value, double limit) {
    table.rows.push_back({job, figure, value, "at least", limit, value >= limit ? "yes" : "no"});
  };

  double badReplies = changing.badReplies;
  for (const Comparison& comparison : steady.comparisons) {
    job = comparison.job.name;
    const auto& loads = comparison.loads;
    const auto p99 = [&](SetupIndex setup) { return median(loads[setup].p99); };
    const auto batch = [&](SetupIndex setup) { return median(loads[setup].batchRate); };
    if (comparison.job.kind == Job::kMatrices) {
      atMost("dedicated: p99 / stock's at nice 0", p99(kDedicated) / p99(kAtNice0), 0.05);
      atMost("dedicated: p99 / stock's alone", p99(kDedicated) / median(steady.alone.p99), 1.25);
    }
    atMost("lending: p99 / stock's at SCHED_IDLE", p99(kLending) / p99(kAtSchedIdle), 1.25);
    atLeast("lending: batch / that at SCHED_IDLE", batch(kLending) / batch(kAtSchedIdle), 0.85);
    atLeast("lending: batch / that when dedicated", batch(kLending) / batch(kDedicated), 1.6);
    for (const SetupIndex setup : {kDedicated, kLending}) {
      badReplies += loads[setup].wrong + loads[setup].missing;
    }
  }

  // A cycle in which the core did not come, or did not go, leaves no slowest time.
  const auto slowest = [](const Samples& times) {
    return std::ssize(times) == FLAGS_cycles ? percentile(times, 100) : kNoValue;
  };
  job = "any";
  atMost("wrong or missing replies", badReplies, 0);
  job = kJobs[0].name;
  atMost("batch products on a granted core",
         changing.pinAttempts > 0 ? changing.productsOnCore : kNoValue, 0);
  atMost("slowest arrival of the core, ms", slowest(changing.arrivalMs), 50);
  atMost("slowest return of the core, ms", slowest(changing.returnMs), 1000);
  atMost("cores held when idle", changing.idleCores, 0);
  atMost("CPU used when idle, %", changing.idleCpuPercent, 1);
  return table;
}

bool hasX264() {
  try {
    return support::ChildProcess({"x264", "--version"}).wait(std::chrono::seconds(60)) == 0;
  } catch (const std::system_error&) {
    return false;
  }
}

std::vector<Comparison> chooseJobs() {
  std::vector<Comparison> chosen;
  for (const NamedJob& job : kJobs) {
    if (FLAGS_job != "all" && FLAGS_job != job.name) continue;
    if (job.kind == Job::kX264 && !hasX264()) {
      throw std::runtime_error("cannot run x264; install it, or choose another job with --job");
    }
    chosen.push_back({.job = job});
  }
  if (chosen.empty()) {
    throw cli::UsageError("there is no job '" + support::printable(FLAGS_job) +
                          "'; give --job=matrices, faults, x264 or all");
  }
  return chosen;
}

Report run(int rounds) {
  cli::requireRange("rate", FLAGS_rate, 1, 1'000'000);
  cli::requireRange("seconds", FLAGS_seconds, 0.1, 60);
  cli::requireRange("cycles", FLAGS_cycles, 1, 500);
  SteadyLoads steady{.comparisons = chooseJobs()};

  // First, because it fails at once on a machine that cannot run an arbiter.
  const auto changing = measureChangingLoad();
  const std::size_t besideJobs = steady.comparisons.size() * kSetups.size();
  runShuffledRounds(rounds, besideJobs + 1, [&](std::size_t index) {
    if (index == besideJobs) return measureSteadyLoad(kAlone, {}, steady.alone);
    auto& [job, loads] = steady.comparisons[index / kSetups.size()];
    measureSteadyLoad(kSetups[index % kSetups.size()], job.kind, loads[index % kSetups.size()]);
  });

  Report report{
      {steadyLoadTable(steady), cycleTable(changing), targetTable(steady, changing)},
      {std::to_string(rounds) + " rounds of " + formatNumber(FLAGS_seconds, 1) +
           " s in shuffled order.",
       "Batch work is counted in matrix products, in MiB faulted in, and in frames.",
       "The batch workers tried " + formatNumber(changing.pinAttempts) +
           " times to pin themselves to a granted core.",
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
          .defaultRounds = 4,
          .flags = {"rate", "seconds", "cycles", "job"},
          .run = run};
}

}  // namespace weft::bench
