// memcached at 90% of its capacity, alone and beside a batch job. docs/performance.md gives the
// method.

#include "colocation/comparison_report.h"
#include "colocation/turns.h"
#include "memcached/rate.h"

namespace weft::bench {
namespace {

using namespace setups;

constexpr double kShareOfCapacity = 0.9;

// Requests per second that the first set-up answers in a closed loop.
double measureCapacity(Rotation& rotation, Clock::duration length) {
  const LoadResult replies = rotation.enter(0).load().runClosedLoop(length);
  return static_cast<double>(replies.requireCorrect().correct()) / Seconds(length).count();
}

Table rateTable(const Samples& rates) {
  return {"load", "", {{"requests_per_second", "Requests/s offered"}}, {{summarize(rates)}}};
}

Report run(const Effort& effort) {
  const JobChoice choice = chooseJobs(effort, "x264-large");
  requireTestbed();

  // The host's speed drifts by more than the margin of 10%, so each round finds its own rate.
  Samples rates;
  const TurnPlan plan{
      .compared = {kStockAlone, kSchedIdle, kCpuIdle, kWeftAlone, kWeft, kWeftOutside},
      .workload = etcMix(effort.quick),
      .takeTurn =
          [&](Rotation& rotation, std::size_t index) {
            return takeSteadyTurn(rotation, index, {rates.back(), effort.length});
          },
      .prepareRound =
          [&](Rotation& rotation) {
            rates.push_back(kShareOfCapacity * measureCapacity(rotation, effort.length));
          }};
  const auto comparisons = compareInTurns(choice.jobs, plan, effort);

  Report report{
      .tables = {turnTable("latency", "At 90% of what stock can answer alone", comparisons),
                 rateTable(rates)},
      .targets = tailTargets(comparisons, 1)};
  const Figure alone = comparisons.front().ratio(kWeftAlone, kStockAlone, &Turn::p99Us);
  report.targets.insert(report.targets.begin(), atMost("alone: p99 / stock's", alone, 1));
  finishReport(report, comparisons, choice, effort);
  return report;
}

}  // namespace

Experiment capacityExperiment() {
  return {.name = "capacity",
          .summary = "memcached at 90% of its capacity, alone and beside x264 (needs root)",
          .defaultRounds = 8,
          .defaultSeconds = 0.25,
          .flags = {"job"},
          .run = run};
}

}  // namespace weft::bench
