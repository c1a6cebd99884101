// memcached beside a batch job, stock and on Weft. docs/performance.md gives the method.

#include <gflags/gflags.h>

#include <array>

#include "bench/experiment.h"
#include "bench/progress.h"
#include "bench/rounds.h"
#include "colocation/core_cycle.h"
#include "memcached/rate.h"
#include "support/commands.h"
#include "support/statistics.h"
#include "support/text.h"
#include "testbed/cpu_time.h"
#include "testbed/testbed.h"

DEFINE_string(job, "all", "the batch job: matrices, faults, x264 or all (default: all)");
DEFINE_int32(cycles, 20, "how often the load starts and stops (default: 20)");

namespace weft::bench {
namespace {

constexpr auto kWarmUp = std::chrono::milliseconds(400);
// Replies per window. The median of the windows' p99 leaves out the machine's occasional stalls,
// and keeps whatever delays the server all the time.
constexpr std::ptrdiff_t kWindow = 1000;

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
  // Wrong or missing.
  double badReplies = 0;
};

// Every setup beside one job.
struct Comparison {
  NamedJob job;
  std::array<SteadyLoad, kSetups.size()> loads;
};

struct SteadyLoads {
  double rate = 0;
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

void measureSteadyLoad(const Setup& setup, Job job, LoadStep load, SteadyLoad& samples) {
  Testbed testbed(
      {.server = setup.server, .batch = setup.batch, .job = job, .workload = plainGets()});
  const ScopedPlacement placed(testbed.observerPlacement());
  const auto warmUp = testbed.load().run({{load.rate, kWarmUp}});
  const auto start = Clock::now();
  const StealMeter stolen;
  const double before = testbed.batchProducts();
  const auto result = testbed.load().run({load});

  samples.batchRate.push_back((testbed.batchProducts() - before) /
                              Seconds(Clock::now() - start).count());
  samples.stolenPercent.push_back(stolen.percent());
  samples.p50.push_back(median(result.latenciesUs));
  samples.p99.push_back(percentile(result.latenciesUs, 99));
  samples.p999.push_back(percentile(result.latenciesUs, 99.9));
  const auto& all = result.latenciesUs;
  for (auto window = all.begin(); all.end() - window >= kWindow; window += kWindow) {
    samples.windowP99.push_back(percentile(Samples(window, window + kWindow), 99));
  }
  samples.badReplies +=
      static_cast<double>(warmUp.wrong + warmUp.missing + result.wrong + result.missing);
}

ChangingLoad measureChangingLoad(double rate, Clock::duration idleTime) {
  Testbed testbed({.server = Server::kWeft, .batch = Batch::kNice0, .workload = plainGets()});
  ChangingLoad result;
  for (int number = 1; number <= FLAGS_cycles; ++number) {
    showProgress("cycle " + std::to_string(number) + " of " + std::to_string(FLAGS_cycles));
    const auto cycle = runCoreCycle(testbed, rate);
    if (cycle.arrivalMs) result.arrivalMs.push_back(*cycle.arrivalMs);
    if (cycle.returnMs) result.returnMs.push_back(*cycle.returnMs);
    result.pinAttempts += static_cast<double>(cycle.pinAttempts);
    result.productsOnCore += static_cast<double>(cycle.productsOnCore);
    result.badReplies += static_cast<double>(cycle.replies.wrong + cycle.replies.missing);
  }

  showProgress("idle");
  testbed.settle();
  const CpuMeter server(testbed.serverPid());
  const auto noteCores = [&] {
    result.idleCores = std::max<double>(result.idleCores, testbed.coresHeld());
    return false;
  };
  waitUntil(noteCores, idleTime, std::chrono::milliseconds(20));
  result.idleCpuPercent = server.busyPercent();
  return result;
}

Table steadyLoadTable(const SteadyLoads& loads) {
  Table table{"steady_load",
              formatNumber(loads.rate) + " gets/s",
              {{"job", "Job"},
               {"setup", "memcached"},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"p99_median_window_us", "by window"},
               {"p999_us", "p99.9 µs"},
               {"bad_replies", "Bad replies"},
               {"batch_per_second", "Batch/s"},
               {"stolen_percent", "Stolen %", 1}}};
  const auto add = [&](const char* job, const Setup& setup, const SteadyLoad& load) {
    table.rows.push_back({job, setup.name, summarize(load.p50), summarize(load.p99),
                          summarize(load.windowP99), summarize(load.p999), load.badReplies,
                          summarize(load.batchRate), summarize(load.stolenPercent)});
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
  Table table{
      "core_cycles",
      "Load started and stopped " + std::to_string(FLAGS_cycles) + " times",
      {{"event", "Core"}, {"times", "Times"}, {"ms", "ms", 1}, {"slowest_ms", "Slowest ms", 1}}};
  const auto add = [&](const char* event, const Samples& times) {
    table.rows.push_back(
        {event, static_cast<double>(times.size()), summarize(times), percentile(times, 100)});
  };
  add("arrives", changing.arrivalMs);
  add("returns", changing.returnMs);
  return table;
}

void addTargets(const Comparison& comparison, const SteadyLoad& alone, std::vector<Target>& into) {
  const auto& loads = comparison.loads;
  const auto job = std::string(comparison.job.name) + ", ";
  const auto p99 = [&](SetupIndex setup, const SteadyLoad& other) {
    return summarize(ratios(loads[setup].p99, other.p99));
  };
  const auto batchOver = [&](SetupIndex other) {
    return summarize(ratios(loads[kLending].batchRate, loads[other].batchRate));
  };
  if (comparison.job.kind == Job::kMatrices) {
    into.push_back(
        atMost(job + "dedicated: p99 / stock's at nice 0", p99(kDedicated, loads[kAtNice0]), 0.05));
    into.push_back(atMost(job + "dedicated: p99 / stock's alone", p99(kDedicated, alone), 1.25));
  }
  if (comparison.job.kind == Job::kX264) {
    into.push_back(atLeast(job + "dedicated: stock's p99 at nice 10 / Weft's",
                           p99(kAtNice10, loads[kDedicated]), 10));
  }
  into.push_back(atMost(job + "lending: p99 / stock's at SCHED_IDLE",
                        p99(kLending, loads[kAtSchedIdle]), 1.25));
  into.push_back(
      atLeast(job + "lending: batch / that at SCHED_IDLE", batchOver(kAtSchedIdle), 0.85));
  into.push_back(atLeast(job + "lending: batch / that when dedicated", batchOver(kDedicated), 1.6));
}

std::vector<Target> targetsOf(const SteadyLoads& steady, const ChangingLoad& changing) {
  std::vector<Target> targets;
  double badReplies = changing.badReplies;
  for (const Comparison& comparison : steady.comparisons) {
    addTargets(comparison, steady.alone, targets);
    badReplies += comparison.loads[kDedicated].badReplies + comparison.loads[kLending].badReplies;
  }
  const auto add = [&](const char* name, double value, double limit) {
    targets.push_back(atMost(name, single(value), limit));
  };
  // A cycle in which the core did not come, or did not go, leaves no slowest time.
  const auto slowest = [](const Samples& times) {
    return std::ssize(times) == FLAGS_cycles ? percentile(times, 100) : kNoValue;
  };
  add("wrong or missing replies", badReplies, 0);
  add("batch products on a granted core",
      changing.pinAttempts > 0 ? changing.productsOnCore : kNoValue, 0);
  add("slowest arrival of the core, ms", slowest(changing.arrivalMs), 50);
  add("slowest return of the core, ms", slowest(changing.returnMs), 1000);
  add("cores held when idle", changing.idleCores, 0);
  add("CPU used when idle, %", changing.idleCpuPercent, 1);
  return targets;
}

Plot steadyLoadPlot(const SteadyLoads& steady) {
  Panel latency{.yLabel = "memcached's p99 µs", .logarithmic = true};
  Panel batch{.yLabel = "Batch work, % of that at nice 0"};
  for (const Setup& setup : kSetups) {
    latency.series.push_back({setup.name});
    batch.series.push_back({setup.name});
  }
  for (const auto& [job, loads] : steady.comparisons) {
    latency.categories.emplace_back(job.name);
    for (std::size_t index = 0; index < kSetups.size(); ++index) {
      latency.series[index].y.push_back(summarize(loads[index].p99));
      batch.series[index].y.push_back(
          summarize(ratios(loads[index].batchRate, median(loads[kAtNice0].batchRate) / 100)));
    }
  }
  batch.categories = latency.categories;
  return {"steady",
          "memcached at " + formatNumber(steady.rate) + " gets/s beside a batch job",
          2,
          {latency, batch}};
}

std::vector<Comparison> chooseJobs() {
  std::vector<Comparison> chosen;
  for (const NamedJob& job : kJobs) {
    if (FLAGS_job != "all" && FLAGS_job != job.name) continue;
    if (job.kind == Job::kX264 && FLAGS_job == "all" && !isInstalled("x264")) continue;
    if (job.kind == Job::kX264) requireProgram("x264");
    chosen.push_back({.job = job});
  }
  if (chosen.empty()) {
    throw support::UsageError("there is no job '" + support::printable(FLAGS_job) +
                              "'; give --job=matrices, faults, x264 or all");
  }
  return chosen;
}

Report run(const Effort& effort) {
  if (effort.quick && !support::isGiven("cycles")) FLAGS_cycles = 2;
  if (effort.quick && !support::isGiven("job")) FLAGS_job = kJobs[0].name;
  const double rate = chosenRate();
  support::requireRange("cycles", FLAGS_cycles, 1, 500);
  SteadyLoads steady{.rate = rate, .comparisons = chooseJobs()};
  requireTestbed();

  const auto changing = measureChangingLoad(rate, 2 * effort.length);
  const std::size_t besideJobs = steady.comparisons.size() * kSetups.size();
  runShuffledRounds(effort.rounds, besideJobs + 1, [&](std::size_t index) {
    if (index == besideJobs)
      return measureSteadyLoad(kAlone, {}, {rate, effort.length}, steady.alone);
    auto& [job, loads] = steady.comparisons[index / kSetups.size()];
    const std::size_t setup = index % kSetups.size();
    measureSteadyLoad(kSetups[setup], job.kind, {rate, effort.length}, loads[setup]);
  });

  Report report{{steadyLoadTable(steady), cycleTable(changing)},
                targetsOf(steady, changing),
                {steadyLoadPlot(steady)},
                {effort.describe(),
                 "Batch work is counted in matrix products, in MiB faulted in, and in frames.",
                 "The batch workers tried " + formatNumber(changing.pinAttempts) +
                     " times to pin themselves to a granted core.",
                 "By window: the median p99 of " + formatNumber(kWindow) + " consecutive replies.",
                 "Stolen: the share of CPU time that a hypervisor withheld."}};
  if (!isInstalled("x264")) report.notes.emplace_back("x264 is left out; install it.");
  noteIfNotRealTime(report);
  return report;
}

}  // namespace

Experiment colocationExperiment() {
  return {.name = "colocation",
          .summary = "memcached beside a batch job, stock and on Weft (needs root)",
          .defaultRounds = 5,
          .defaultSeconds = 1.5,
          .flags = {"rate", "cycles", "job"},
          .run = run};
}

}  // namespace weft::bench
