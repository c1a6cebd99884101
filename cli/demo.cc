// weft demo: one wave of load on memcached beside a batch job, first on Weft and then stock.

#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <utility>

#include "executable.h"
#include "subcommands.h"
#include "support/interruption.h"
#include "support/table.h"
#include "testbed/needs.h"
#include "testbed/testbed.h"

DEFINE_bool(quick, false, "a shorter, lighter run, for slow machines");

namespace weft::cli {
namespace {

using namespace testbed;
using support::Cell;
using support::Clock;
using support::Figure;
using support::formatNumber;
using support::formatTable;
using support::runInterruptibly;
using support::summarize;
using support::Table;

// The live display has one line per step.
constexpr auto kStep = std::chrono::seconds(1);
constexpr int kBarWidth = 15;

struct Plan {
  // Requests per second in each step.
  std::vector<double> rates;
  Workload workload;
};

Plan choosePlan() {
  if (FLAGS_quick) {
    // A slow machine may need far longer than the wave to answer it.
    return {{0, 2000, 5000, 5000, 2000, 0, 0},
            {.connections = 8, .keys = 200, .patience = std::chrono::minutes(3)}};
  }
  return {{0,     0,     0,     200,   1000,  2000,  5000, 10000, 15000, 20000, 25000, 30000, 30000,
           30000, 30000, 25000, 20000, 15000, 10000, 5000, 2000,  1000,  200,   0,     0,     0}};
}

struct Outcome {
  LoadResult replies;
  // Matrix products per second, in the steps with load and in those without.
  Samples batchUnderLoad;
  Samples batchWhenIdle;
  int mostCores = 0;
};

void say(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
}

std::string liveLine(const std::array<std::string, 7>& cells) {
  // "µ" takes two bytes but one column.
  const auto width = [&](int cell) { return cells[cell].ends_with("µs") ? 10 : 9; };
  char line[160];
  std::snprintf(line, sizeof line, "%4s  %-*s%11s %*s %*s %6s %9s", cells[0].c_str(), kBarWidth,
                cells[1].c_str(), cells[2].c_str(), width(3), cells[3].c_str(), width(4),
                cells[4].c_str(), cells[5].c_str(), cells[6].c_str());
  return line;
}

Outcome play(Server server, const Plan& plan) {
  // One CPU is enough for this load, so memcached may have all the others.
  const auto cpus = requireCpus(2);
  Testbed testbed({.server = server,
                   .batch = Batch::kNice0,
                   .workload = plan.workload,
                   .cpus = {{cpus[0]}, {cpus.begin() + 1, cpus.end()}}});
  LoadProfile profile;
  for (const double rate : plan.rates) profile.push_back({rate, kStep});
  const double peak = std::ranges::max(plan.rates);
  // Storing the keys was load too.
  waitUntil([&] { return testbed.coresHeld() == 0; }, 2 * kStep);

  say(liveLine({"Time", "Load", "Requests/s", "p50 µs", "p99 µs", "Cores", "Batch/s"}));
  Outcome outcome;
  const auto start = Clock::now();
  auto last = start;
  auto lastProducts = testbed.batchJob().products();
  testbed.load().start(profile);
  for (int step = 0; step < std::ssize(plan.rates); ++step) {
    sleepFor(start + step * kStep + Clock::duration(kStep) / 2 - Clock::now());
    const int cores = testbed.coresHeld();
    sleepFor(start + (step + 1) * kStep - Clock::now());
    const auto replies = testbed.load().take();
    const auto products = testbed.batchJob().products();
    const auto now = Clock::now();
    const double elapsed = Seconds(now - std::exchange(last, now)).count();
    const double batchRate =
        static_cast<double>(products - std::exchange(lastProducts, products)) / elapsed;

    const double planned = plan.rates[step];
    outcome.replies.add(replies);
    outcome.mostCores = std::max(outcome.mostCores, cores);
    (planned > 0 ? outcome.batchUnderLoad : outcome.batchWhenIdle).push_back(batchRate);
    say(liveLine({std::to_string(step + 1) + "s",
                  std::string(static_cast<std::size_t>(std::ceil(kBarWidth * planned / peak)), '#'),
                  formatNumber(static_cast<double>(replies.correct()) / elapsed),
                  formatNumber(median(replies.latenciesUs)),
                  formatNumber(percentile(replies.latenciesUs, 99)),
                  server == Server::kStock ? "-" : std::to_string(cores),
                  formatNumber(batchRate)}));
  }
  outcome.replies.add(testbed.load().finish());
  return outcome;
}

Table compare(const Outcome& weft, const Outcome& stock) {
  Table table{.title = "The whole wave, beside the batch job",
              .columns = {{}, {.heading = "Weft"}, {.heading = "Stock"}}};
  const auto add = [&](const char* name, auto figure) {
    table.rows.push_back(
        {name, static_cast<double>(figure(weft)), static_cast<double>(figure(stock))});
  };
  const auto latency = [](double percent) {
    return [percent](const Outcome& run) { return percentile(run.replies.latenciesUs, percent); };
  };
  add("p50 latency, µs", latency(50));
  add("p99 latency, µs", latency(99));
  add("p99.9 latency, µs", latency(99.9));
  add("Correct replies", [](const Outcome& run) { return run.replies.correct(); });
  add("Wrong or missing",
      [](const Outcome& run) { return run.replies.wrong + run.replies.missing; });
  add("Most cores held", [](const Outcome& run) { return run.mostCores; });
  add("Batch/s under load", [](const Outcome& run) { return median(run.batchUnderLoad); });
  add("Batch/s when idle", [](const Outcome& run) { return median(run.batchWhenIdle); });
  return table;
}

Server chooseServer() {
  try {
    requireArbiter();
    return Server::kWeft;
  } catch (const Unavailable& error) {
    say("\nThe cores are not exclusive in this run, because that takes root and cpusets:");
    say(std::string("  ") + error.what());
    return Server::kWeftWithoutArbiter;
  }
}

void requireAllCorrect(const char* name, const LoadResult& replies) {
  if (replies.wrong + replies.missing == 0) return;
  throw std::runtime_error(std::string(name) + " failed some requests: " + replies.firstProblem);
}

void demonstrate() {
  const auto cpus = requireCpus(2);
  const auto plan = choosePlan();
  say("Unmodified memcached shares " + std::to_string(cpus.size()) +
      " CPUs with a batch job that wants them all, while its\nload rises to " +
      formatNumber(std::ranges::max(plan.rates)) +
      " requests/s and falls again. Cores: how many memcached holds.\n"
      "Batch/s: the matrices that the batch job multiplies. Ctrl-C stops and cleans up.");
  const auto server = chooseServer();
  if (!mayUseRealTime()) {
    say("\nWithout real-time priority the batch job delays the load generator too, and that\n"
        "counts as latency.");
  }

  say(server == Server::kWeft ? "\n1/2  On Weft, with exclusive cores from an arbiter\n"
                              : "\n1/2  On Weft, with the embedded allocator\n");
  const auto weft = play(server, plan);
  say("\n2/2  Stock memcached\n");
  const auto stock = play(Server::kStock, plan);
  std::printf("\n%s", formatTable(compare(weft, stock)).c_str());
  requireAllCorrect("memcached on Weft", weft.replies);
  requireAllCorrect("stock memcached", stock.replies);
}

int run(const Arguments& /*operands*/) {
  const Executable installed({"memcached"});
  runInterruptibly(demonstrate);
  return 0;
}

}  // namespace

Command demoCommand() {
  return {.name = "demo",
          .summary = "Compare memcached on Weft with stock memcached, beside a batch job",
          .flags = {"quick"},
          .run = run};
}

}  // namespace weft::cli
