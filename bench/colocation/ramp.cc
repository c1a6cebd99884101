// Figures 7.4 and 7.5 of the dissertation: a load that rises and falls beside x264.

#include <array>
#include <cmath>
#include <utility>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "memcached/rate.h"
#include "memcached/saturation.h"

namespace weft::bench {
namespace {

struct Setup {
  const char* name;
  Server server;
  Batch batch;
};

enum SetupIndex { kStock, kStockAtSchedIdle, kDedicated, kLending, kWithoutArbiter };
constexpr std::array kSetups = {
    Setup{"stock", Server::kStock, Batch::kNice10},
    Setup{"stock, x264 at SCHED_IDLE", Server::kStock, Batch::kSchedIdle},
    Setup{"Weft", Server::kWeft, Batch::kNice10},
    Setup{"Weft --lend", Server::kWeftLending, Batch::kNice10},
    Setup{"Weft without the arbiter", Server::kWeftWithoutArbiter, Batch::kNice10},
};

// The way up, as shares of what the generator can send. The way down is the same.
constexpr std::array kShares = {0.0, 0.005, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5};

// For one step, or for the whole ramp. One sample per round.
struct Figures {
  Samples p50;
  Samples p99;
  Samples p999;
  Samples cores;
  Samples framesPerSecond;

  void add(const LoadResult& replies, double coresHeld, double frames, Seconds elapsed) {
    p50.push_back(median(replies.latenciesUs));
    p99.push_back(percentile(replies.latenciesUs, 99));
    p999.push_back(percentile(replies.latenciesUs, 99.9));
    cores.push_back(coresHeld);
    framesPerSecond.push_back(frames / elapsed.count());
  }
};

struct History {
  std::vector<Figures> steps;
  Figures whole;
};
using Histories = std::array<History, kSetups.size()>;

LoadProfile makeProfile(const Workload& workload, const Effort& effort) {
  const double capacity = measureLoadCapacity(workload, effort.length / 2);
  LoadProfile profile;
  for (std::size_t step = 0; step < kShares.size(); step += effort.quick ? 4 : 1) {
    profile.push_back({kShares[step] * capacity, effort.length});
  }
  const LoadProfile up = profile;
  profile.insert(profile.end(), up.rbegin() + 1, up.rend());
  return profile;
}

// Waits until `end`, and returns the mean number of cores that the server held meanwhile.
double watchCores(Testbed& testbed, Clock::time_point end) {
  constexpr int kLooks = 4;
  const auto slice = (end - Clock::now()) / kLooks;
  double sum = 0;
  for (int left = kLooks; left > 0; --left) {
    sleepFor(end - left * slice + slice / 2 - Clock::now());
    sum += testbed.coresHeld();
  }
  sleepFor(end - Clock::now());
  return sum / kLooks;
}

void measure(const Testbed::Options& options, const LoadProfile& profile, History& history) {
  Testbed testbed(options);
  testbed.settle();
  const ScopedPlacement placed(testbed.observerPlacement());

  // Percentiles are worked out afterwards, so that the watching takes no time from x264.
  struct Step {
    LoadResult replies;
    double cores, frames;
    Seconds elapsed;
  };
  std::vector<Step> steps;
  testbed.load().start(profile);
  auto last = Clock::now();
  double lastFrames = testbed.batchProducts();
  for (auto end = last; const LoadStep& step : profile) {
    end += step.duration;
    const double cores = watchCores(testbed, end);
    const auto now = Clock::now();
    const double frames = testbed.batchProducts();
    steps.push_back({testbed.load().take(), cores, frames - std::exchange(lastFrames, frames),
                     now - std::exchange(last, now)});
  }
  steps.back().replies.add(testbed.load().finish());

  Step whole{};
  history.steps.resize(steps.size());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    auto& [replies, cores, frames, elapsed] = steps[index];
    if (options.server == Server::kStock) cores = kNoValue;
    history.steps[index].add(replies.requireCorrect(), cores, frames, elapsed);
    whole.replies.add(replies);
    whole.cores += cores / static_cast<double>(steps.size());
    whole.frames += frames;
    whole.elapsed += elapsed;
  }
  history.whole.add(whole.replies, whole.cores, whole.frames, whole.elapsed);
}

void addColumns(Table& table) {
  table.columns.insert(table.columns.end(), {{"p50_us", "p50 µs"},
                                             {"p99_us", "p99 µs"},
                                             {"p999_us", "p99.9 µs"},
                                             {"cores", "Cores held", 2},
                                             {"frames_per_second", "Frames/s", 1}});
}

void addRow(Table& table, std::vector<Cell> row, const Figures& figures) {
  row.insert(row.end(), {summarize(figures.p50), summarize(figures.p99), summarize(figures.p999),
                         summarize(figures.cores), summarize(figures.framesPerSecond)});
  table.rows.push_back(row);
}

// The middle of each step.
Samples timesOf(const LoadProfile& profile) {
  Samples times;
  for (Seconds start{}; const LoadStep& step : profile) {
    times.push_back(Seconds(start + step.duration / 2).count());
    start += step.duration;
  }
  return times;
}

std::vector<Table> tabulate(const LoadProfile& profile, const Histories& histories) {
  Table whole{"whole", "Over the whole ramp", {{"setup", "memcached"}}};
  Table steps{"steps",
              "Step by step",
              {{"setup", "memcached"}, {"seconds", "Second", 1}, {"gets_per_second", "Gets/s"}}};
  addColumns(whole);
  addColumns(steps);
  const Samples times = timesOf(profile);
  for (std::size_t index = 0; index < kSetups.size(); ++index) {
    addRow(whole, {kSetups[index].name}, histories[index].whole);
    for (std::size_t step = 0; step < profile.size(); ++step) {
      addRow(steps, {kSetups[index].name, times[step], profile[step].rate},
             histories[index].steps[step]);
    }
  }
  return {whole, steps};
}

Plot plotOverTime(const LoadProfile& profile, const Histories& histories) {
  const Samples times = timesOf(profile);
  Series load{"load", times};
  for (const LoadStep& step : profile) load.y.push_back(single(step.rate / 1000));
  const auto panel = [&](const char* label, Samples Figures::*figure, bool logarithmic) {
    Panel result{.xLabel = "Seconds", .yLabel = label, .logarithmic = logarithmic};
    for (std::size_t index = 0; index < kSetups.size(); ++index) {
      Series& series = result.series.emplace_back(Series{kSetups[index].name, times});
      for (const Figures& step : histories[index].steps)
        series.y.push_back(summarize(step.*figure));
    }
    return result;
  };
  return {"time",
          "memcached beside x264, as its load rises and falls",
          3,
          {{.xLabel = "Seconds", .yLabel = "Thousand gets/s", .series = {load}},
           panel("Cores held", &Figures::cores, false),
           panel("x264's frames/s", &Figures::framesPerSecond, false),
           panel("p50 µs", &Figures::p50, true),
           panel("p99 µs", &Figures::p99, true),
           panel("p99.9 µs", &Figures::p999, true)}};
}

Report run(const Effort& effort) {
  requireTestbed();
  requireProgram("x264");
  const Workload workload = plainGets();
  const LoadProfile profile = makeProfile(workload, effort);
  Histories histories;
  runShuffledRounds(effort.rounds, kSetups.size(), [&](std::size_t index) {
    // x264 takes seconds to get going.
    const Job job = effort.quick && index != kDedicated ? Job::kMatrices : Job::kX264;
    measure({kSetups[index].server, kSetups[index].batch, job, workload}, profile,
            histories[index]);
  });

  const auto target = [&](const std::string& mode, SetupIndex weft) {
    return atLeast(mode + ": stock's p99 / Weft's, over the whole ramp",
                   summarize(ratios(histories[kStock].whole.p99, histories[weft].whole.p99)), 10);
  };
  Report report{
      tabulate(profile, histories),
      {target("dedicated", kDedicated), target("lending", kLending)},
      {plotOverTime(profile, histories)},
      {Effort{effort.rounds, durationOf(profile)}.describe() + " Every reply was checked.",
       "Poisson gets of 200-byte values. x264 encodes a generated clip at nice 10 unless "
       "it says otherwise."}};
  if (effort.quick) {
    report.notes.emplace_back("In a quick run, matrix products stand in for all but one x264.");
  }
  noteIfNotRealTime(report);
  return report;
}

}  // namespace

Experiment rampExperiment() {
  return {.name = "ramp",
          .summary =
              "Cores, latency and x264's frames/s as memcached's load rises and falls (needs root)",
          .defaultRounds = 5,
          .defaultSeconds = 0.6,
          .run = run};
}

}  // namespace weft::bench
