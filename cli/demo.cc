// weft demo: one wave of load on three memcacheds, each beside a batch job. They take turns within
// each step of the wave, so that whatever else runs on the machine disturbs them alike.

#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>
#include <random>

#include "executable.h"
#include "subcommands.h"
#include "support/table.h"
#include "testbed/cpu_time.h"
#include "testbed/needs.h"
#include "testbed/rotation.h"

DEFINE_bool(quick, false, "a shorter, lighter run, for slow machines");

namespace weft::cli {
namespace {

using namespace std::chrono_literals;
using namespace testbed;
using support::Clock;
using support::formatNumber;

// The columns, in order.
enum Column : std::size_t { kStock, kSchedIdle, kWeft, kColumns };
constexpr std::array<const char*, kColumns> kHeadings = {"Stock", "Stock, SCHED_IDLE", "Weft"};

struct Plan {
  // Requests per second in each step.
  std::vector<double> rates;
  // How long each server has the machine in each step.
  Clock::duration turn;
  Workload workload;
};

Plan choosePlan() {
  if (FLAGS_quick) {
    // A slow machine may need far longer than the wave to answer it.
    return {{0, 2000, 5000, 5000, 2000},
            400ms,
            {.connections = 8, .keys = 200, .patience = std::chrono::minutes(3)}};
  }
  return {{0,     500,   1000,  2000,  5000,  10000, 15000, 20000, 25000, 30000,
           30000, 25000, 20000, 15000, 10000, 5000,  2000,  1000,  500,   0},
          800ms};
}

// What one server and its batch job did, in one turn or in several.
struct Outcome {
  LoadResult replies;
  // Matrix products per second, with a sample for each turn with load and each turn without.
  Samples batchUnderLoad;
  Samples batchWhenIdle;
  int mostCores = 0;

  void add(const Outcome& other) {
    replies.add(other.replies);
    std::ranges::copy(other.batchUnderLoad, std::back_inserter(batchUnderLoad));
    std::ranges::copy(other.batchWhenIdle, std::back_inserter(batchWhenIdle));
    mostCores = std::max(mostCores, other.mostCores);
  }
};
using Outcomes = std::array<Outcome, kColumns>;

void say(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
}

// Every turn starts from idle and has no warm-up, so Weft pays for getting its core each time.
Outcome takeTurn(Rotation& rotation, Column column, LoadStep load) {
  Testbed& testbed = rotation.enterFromIdle(column);
  const auto start = Clock::now();
  const double productsBefore = rotation.batchProducts();
  Outcome outcome{.replies = testbed.load().run({load})};
  const double products = rotation.batchProducts() - productsBefore;
  (load.rate > 0 ? outcome.batchUnderLoad : outcome.batchWhenIdle)
      .push_back(products / Seconds(Clock::now() - start).count());
  // A server keeps its cores for some hundreds of milliseconds after its load has ended.
  outcome.mostCores = testbed.coresHeld();
  return outcome;
}

std::string alignRight(const std::string& text, std::size_t width) {
  return std::string(width - std::min(width - 1, text.size()), ' ') + text;
}

void sayLiveHeadings() {
  say("\n                        Stock  Stock, SCHED_IDLE                     Weft\n"
      "Step  Requests/s   p99 µs  Batch    p99 µs  Batch    p99 µs  Batch  Cores");
}

void sayLiveLine(std::size_t step, double rate, const Outcomes& turns) {
  auto line = alignRight(std::to_string(step), 4) + alignRight(formatNumber(rate), 11);
  for (const Outcome& turn : turns) {
    line += alignRight(formatNumber(percentile(turn.replies.latenciesUs, 99)), 10);
    line += alignRight(
        formatNumber(median(rate > 0 ? turn.batchUnderLoad : turn.batchWhenIdle) / 1000, 1), 7);
  }
  say(line + alignRight(std::to_string(turns[kWeft].mostCores), 7));
}

Outcomes playWave(Rotation& rotation, const Plan& plan) {
  const ScopedPlacement placed(rotation.observerPlacement());
  std::array order = {kStock, kSchedIdle, kWeft};
  std::mt19937 random(std::random_device{}());
  Outcomes outcomes;
  sayLiveHeadings();
  for (std::size_t step = 0; step < plan.rates.size(); ++step) {
    std::shuffle(order.begin(), order.end(), random);
    Outcomes turns;
    for (const Column column : order) {
      turns[column] = takeTurn(rotation, column, {plan.rates[step], plan.turn});
      outcomes[column].add(turns[column]);
    }
    sayLiveLine(step + 1, plan.rates[step], turns);
  }
  rotation.rest();
  return outcomes;
}

double mean(const Samples& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

support::Table compare(const Outcomes& outcomes) {
  support::Table table{.title = "The whole wave, beside the batch job", .columns = {{}}};
  for (const char* heading : kHeadings) table.columns.push_back({.heading = heading});
  const auto add = [&](const char* name, auto figure) {
    auto& row = table.rows.emplace_back(1, name);
    for (const Outcome& outcome : outcomes) row.emplace_back(static_cast<double>(figure(outcome)));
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
  add("Batch/s under load", [](const Outcome& run) { return mean(run.batchUnderLoad); });
  add("Batch/s when idle", [](const Outcome& run) { return mean(run.batchWhenIdle); });
  return table;
}

// `otherCpus` is how many CPUs other programs kept busy.
void sayWhatDisturbed(const Steal& steal, double otherCpus) {
  if (steal.spoilsTail()) {
    say("\nThe hypervisor withheld " + formatNumber(steal.percent(), 1) +
        "% of this machine's CPU time (steal). From " + formatNumber(Steal::kTolerablePercent, 1) +
        "% on, that\nsets the p99 and the p99.9 of any server, so they mean nothing in this run.");
  }
  if (otherCpus >= 0.25) {
    say("\nOther programs kept " + formatNumber(otherCpus, 1) +
        " CPUs busy, and all three servers ran beside them. A job\n"
        "at SCHED_IDLE may yield to those programs too, which lowers its Batch/s.");
  }
}

Server chooseServer() {
  try {
    requireArbiter();
    say("\nWeft runs in its default mode, with exclusive cores from an arbiter.");
    return Server::kWeft;
  } catch (const Unavailable& error) {
    say("\nWeft's cores are not exclusive in this run, because that takes root and cpusets:");
    say(std::string("  ") + error.what());
    return Server::kWeftWithoutArbiter;
  }
}

void introduce(const Plan& plan, std::size_t cpus) {
  say("Unmodified memcached shares " + std::to_string(cpus) +
      " CPUs with a batch job that wants them all, while its\nload rises to " +
      formatNumber(std::ranges::max(plan.rates)) +
      " requests/s and falls again. Three set-ups take turns:\n"
      "  Stock              the job has an ordinary priority\n"
      "  Stock, SCHED_IDLE  the job has the lowest priority that Linux offers\n"
      "  Weft               the job has an ordinary priority, and memcached runs on Weft\n"
      "Batch: thousands of matrices that the job multiplies in a second. Cores: how many\n"
      "memcached holds. Ctrl-C stops and cleans up.");
}

void demonstrate() {
  const auto cpus = requireCpus(2);
  const auto plan = choosePlan();
  introduce(plan, cpus.size());
  const Server weft = chooseServer();
  if (!mayUseRealTime()) {
    say("\nWithout real-time priority the batch job delays the load generator too, and that\n"
        "counts as latency. The job at SCHED_IDLE delays it least.");
  }

  // One CPU is enough for the generator, so memcached may have all the others.
  Rotation rotation(
      {{kHeadings[kStock], Server::kStock, Batch::kNice0},
       {kHeadings[kSchedIdle], Server::kStock, Batch::kSchedIdle},
       {kHeadings[kWeft], weft, Batch::kNice0}},
      {.workload = plan.workload, .cpus = {{cpus[0]}, {cpus.begin() + 1, cpus.end()}}});
  rotation.startJobs(Job::kMatrices);
  // While the rotation rests, whatever keeps a CPU busy is somebody else's.
  constexpr auto kLook = 250ms;
  const double othersBefore = measureBusyCpus(kLook);
  const StealMeter stealMeter;
  const Outcomes outcomes = playWave(rotation, plan);
  const Steal steal = stealMeter.read();
  const double othersAfter = measureBusyCpus(kLook);

  std::printf("\n%s", formatTable(compare(outcomes)).c_str());
  sayWhatDisturbed(steal, std::max(othersBefore, othersAfter));
  for (std::size_t column = 0; column < kColumns; ++column) {
    const LoadResult& replies = outcomes[column].replies;
    if (replies.wrong + replies.missing == 0) continue;
    throw std::runtime_error(std::string("memcached (") + kHeadings[column] +
                             ") failed some requests: " + replies.firstProblem);
  }
}

int run(const Arguments& /*operands*/) {
  const Executable installed({"memcached"});
  support::runInterruptibly(demonstrate);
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
