// memcached alone, stock and on Weft, on equal cores. docs/performance.md gives the method.

#include <gflags/gflags.h>

#include <array>

#include "bench/experiment.h"
#include "bench/interruption.h"
#include "bench/rounds.h"
#include "bench/saturating_load.h"
#include "bench/testbed.h"
#include "cli/commands.h"

DECLARE_double(rate);
DECLARE_double(seconds);

namespace weft::bench {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr auto kWarmUp = std::chrono::milliseconds(100);
constexpr std::array<std::uint32_t, 2> kDepths = {1, 8};

struct Setup {
  const char* name;
  bool onWeft;
  // Null leaves the number to memcached, or to Weft.
  const char* workers;
};
enum SetupIndex { kStock, kWeft };
constexpr std::array kSetups = {Setup{"stock", false, nullptr}, Setup{"Weft", true, nullptr},
                                Setup{"stock, -t 61", false, "61"},
                                Setup{"Weft, -t 61", true, "61"}};

// One sample per round.
struct Saturation {
  Samples cpuUsPerGet;
  Samples getsPerSecond;
  Samples busyPercent;
};
struct Figures {
  double workers = 0;
  Samples p50;
  Samples p99;
  std::array<Saturation, kDepths.size()> saturations;
};
using AllFigures = std::array<Figures, kSetups.size()>;

Clock::duration measurementTime() {
  return std::chrono::duration_cast<Clock::duration>(Seconds(FLAGS_seconds));
}

void saturate(const Memcached& server, std::uint32_t depth, int cores, Saturation& samples) {
  SaturatingLoad load(server.port(), {}, {.depth = depth});
  const auto runFor = [&](Clock::duration length) {
    const auto end = Clock::now() + length;
    return static_cast<double>(load.runWhile([end] { return Clock::now() < end; }));
  };
  runFor(kWarmUp);
  const auto cpuBefore = server.cpuTime();
  const auto start = Clock::now();
  const double gets = runFor(measurementTime());
  const double elapsed = Seconds(Clock::now() - start).count();
  const double cpu = Seconds(server.cpuTime() - cpuBefore).count();
  samples.cpuUsPerGet.push_back(1e6 * cpu / gets);
  samples.getsPerSecond.push_back(gets / elapsed);
  samples.busyPercent.push_back(100 * cpu / elapsed / cores);
}

void measure(const Setup& setup, ScopedArbiter& arbiter, Figures& figures) {
  const auto cpus = requireTwoCpus();
  const support::CpuList serverCpus(cpus.begin() + 1, cpus.end());
  const auto cores = std::to_string(serverCpus.size());
  const Memcached server(
      {.launcher = setup.onWeft
                       ? arbiter.command("run") + CommandLine{"--min_cores=" + cores, "--"}
                       : CommandLine{"taskset", "--cpu-list", support::formatCpuList(serverCpus)},
       .arguments = setup.workers != nullptr ? CommandLine{"-t", setup.workers} : CommandLine{},
       .user = "root"});
  const auto hasCores = [&] { return arbiter.coresOf(server.pid()).size() == serverCpus.size(); };
  if (setup.onWeft && !waitUntil(hasCores, std::chrono::seconds(20))) {
    throw std::runtime_error("the arbiter did not grant memcached " + cores + " cores");
  }
  figures.workers = static_cast<double>(server.stat("threads"));

  LoadGenerator load(server.port(), {}, {.cpu = cpus[0], .realTimePriority = 2});
  load.preload();
  auto all = load.run({{FLAGS_rate, kWarmUp}});
  const auto result = load.run({{FLAGS_rate, measurementTime()}});
  all.add(result);
  if (all.wrong + all.missing > 0) throw std::runtime_error("memcached: " + all.firstProblem);
  figures.p50.push_back(median(result.latenciesUs));
  figures.p99.push_back(percentile(result.latenciesUs, 99));

  const ScopedPlacement placed({.cpu = cpus[0]});
  for (std::size_t index = 0; index < kDepths.size(); ++index) {
    saturate(server, kDepths[index], static_cast<int>(serverCpus.size()),
             figures.saturations[index]);
  }
}

Table latencyTable(const AllFigures& all) {
  Table table{"latency",
              formatNumber(FLAGS_rate) + " gets/s; medians over the rounds",
              {{"setup", "memcached"},
               {"workers", "Workers"},
               {"p50_us", "p50 µs", 1},
               {"p99_us", "p99 µs"}}};
  for (std::size_t index = 0; index < all.size(); ++index) {
    const auto& figures = all[index];
    table.rows.push_back(
        {kSetups[index].name, figures.workers, median(figures.p50), median(figures.p99)});
  }
  return table;
}

Table saturationTable(const AllFigures& all) {
  Table table{"saturation",
              "Saturated by " + formatNumber(SaturatingLoad::Shape().connections) +
                  " connections; medians over the rounds",
              {{"setup", "memcached"},
               {"depth", "Gets at once"},
               {"cpu_us_per_get", "CPU µs/get", 2},
               {"gets_per_second", "Gets/s"},
               {"busy_percent", "Busy %"}}};
  for (std::size_t depth = 0; depth < kDepths.size(); ++depth) {
    for (std::size_t index = 0; index < all.size(); ++index) {
      const auto& samples = all[index].saturations[depth];
      table.rows.push_back({kSetups[index].name, static_cast<double>(kDepths[depth]),
                            median(samples.cpuUsPerGet), median(samples.getsPerSecond),
                            median(samples.busyPercent)});
    }
  }
  return table;
}

Table targetTable(const AllFigures& all) {
  Table table{"targets",
              "Weft / stock, both without -t; over the ratios of each round",
              {{"figure", "Figure"},
               {"value", "Median", 2},
               {"lowest", "Lowest", 2},
               {"highest", "Highest", 2},
               {"limit", "Limit", 2},
               {"met", "Met"}}};
  const auto add = [&](const std::string& figure, Samples ratios, const Samples& stock,
                       double limit) {
    for (std::size_t round = 0; round < ratios.size(); ++round) ratios[round] /= stock[round];
    table.rows.push_back({figure, median(ratios), percentile(ratios, 0), percentile(ratios, 100),
                          limit, median(ratios) <= limit ? "yes" : "no"});
  };
  add("p50", all[kWeft].p50, all[kStock].p50, 0.9);
  for (std::size_t depth = 0; depth < kDepths.size(); ++depth) {
    add("CPU time per get, " + std::to_string(kDepths[depth]) + " at once",
        all[kWeft].saturations[depth].cpuUsPerGet, all[kStock].saturations[depth].cpuUsPerGet, 1);
  }
  return table;
}

Report run(int rounds) {
  cli::requireRange("rate", FLAGS_rate, 1, 1'000'000);
  cli::requireRange("seconds", FLAGS_seconds, 0.1, 60);
  requireTwoCpus();
  ScopedArbiter arbiter;
  AllFigures all;
  runShuffledRounds(rounds, kSetups.size(),
                    [&](std::size_t index) { measure(kSetups[index], arbiter, all[index]); });
  return {{latencyTable(all), saturationTable(all), targetTable(all)},
          {std::to_string(rounds) + " rounds of " + formatNumber(FLAGS_seconds, 1) +
               " s in shuffled order. Every reply was checked.",
           "Busy: the server's CPU time as a share of its cores. If stock's is well under 100, the "
           "generator was the bottleneck, and Weft's CPU time includes idle polling."}};
}

}  // namespace

Experiment memcachedExperiment() {
  return {.name = "memcached",
          .summary = "memcached alone, stock and on Weft: latency and CPU time (needs root)",
          .defaultRounds = 7,
          .flags = {"rate", "seconds"},
          .run = run};
}

}  // namespace weft::bench
