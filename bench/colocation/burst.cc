// The start of a burst on a server that holds no core, beside a batch job. docs/performance.md
// gives the method.

#include "colocation/comparison_report.h"
#include "colocation/turns.h"
#include "memcached/rate.h"

namespace weft::bench {
namespace {

using namespace setups;

constexpr auto kQuiet = std::chrono::milliseconds(100);
constexpr auto kBurst = std::chrono::milliseconds(20);

Turn takeTurn(Rotation& rotation, std::size_t index, double rate) {
  Testbed& testbed = rotation.enterFromIdle(index);
  // Meanwhile the job takes over the CPUs and their caches.
  sleepFor(kQuiet);
  const TurnMeter meter(rotation, testbed);
  Turn turn = meter.read(testbed.load().run({{rate, kBurst}}));
  // Most jobs finish too few products in so short a time to give a rate.
  turn.batchPerSecond = kNoValue;
  return turn;
}

Report run(const Effort& effort) {
  const double rate = chosenRate();
  const JobChoice choice = chooseJobs(effort, "x264-large");
  requireTestbed();

  const TurnPlan plan{.compared = {kSchedIdle, kCpuIdle, kWeft, kWeftOutside},
                      .workload = plainGets(),
                      .takeTurn = [&](Rotation& rotation, std::size_t index) {
                        return takeTurn(rotation, index, rate);
                      }};
  const auto comparisons = compareInTurns(choice.jobs, plan, effort);

  const auto title = "The first " + std::to_string(kBurst.count()) + " ms of " +
                     formatNumber(rate) + " gets/s, from idle";
  Report report{.tables = {turnTable("latency", title, comparisons)},
                .targets = tailTargets(comparisons, 1)};
  finishReport(report, comparisons, choice, effort);
  return report;
}

}  // namespace

Experiment burstExperiment() {
  return {.name = "burst",
          .summary = "The first 20 ms of a burst from idle, beside a batch job (needs root)",
          .defaultRounds = 20,
          .flags = {"rate", "job"},
          .run = run};
}

}  // namespace weft::bench
