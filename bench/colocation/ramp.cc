// A load that rises and falls beside each batch job, after Figures 7.4 and 7.5 of the dissertation.
// docs/performance.md gives the method.

#include <algorithm>
#include <array>

#include "colocation/comparison_report.h"
#include "colocation/ramp_report.h"
#include "colocation/turns.h"
#include "memcached/rate.h"
#include "memcached/saturation.h"

namespace weft::bench {
namespace {

using namespace setups;

// The way up, as shares of what the generator can send. The way down is the same.
constexpr std::array kShares = {0.0, 0.005, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5};

// The ramp that is shown step by step has steps so many times as long, and fewer rounds.
constexpr int kSlowdown = 3;

LoadProfile makeProfile(double capacity, Clock::duration stepLength, bool quick) {
  LoadProfile profile;
  for (std::size_t step = 0; step < kShares.size(); step += quick ? 4 : 1) {
    profile.push_back({kShares[step] * capacity, stepLength});
  }
  const LoadProfile up = profile;
  profile.insert(profile.end(), up.rbegin() + 1, up.rend());
  return profile;
}

Turn takeWholeTurn(Rotation& rotation, std::size_t index, const LoadProfile& profile) {
  Testbed& testbed = rotation.enterFromIdle(index);
  const TurnMeter meter(rotation, testbed);
  return meter.read(testbed.load().run(profile));
}

// Watching each step takes a little CPU time from the job, so the targets do not rest on this.
Turn takeTurnInSteps(Rotation& rotation, std::size_t index, const LoadProfile& profile) {
  Testbed& testbed = rotation.enterFromIdle(index);
  const TurnMeter wholeMeter(rotation, testbed);
  LoadResult allReplies;
  std::vector<Turn> steps;
  testbed.load().start(profile);
  for (auto end = Clock::now(); const LoadStep& step : profile) {
    const TurnMeter meter(rotation, testbed);
    end += step.duration;
    sleepFor(end - step.duration / 2 - Clock::now());
    const double cores = testbed.server() == Server::kStock ? kNoValue : testbed.coresHeld();
    sleepFor(end - Clock::now());
    const LoadResult replies = testbed.load().take();
    steps.push_back(meter.read(replies));
    steps.back().cores = cores;
    allReplies.add(replies);
  }
  allReplies.add(testbed.load().finish());
  Turn whole = wholeMeter.read(allReplies);
  whole.steps = std::move(steps);
  return whole;
}

// Every mode on a slower ramp.
JobComparison compareModes(const NamedJob& job, const LoadProfile& profile, Effort effort) {
  effort.rounds = (effort.rounds + kSlowdown - 1) / kSlowdown;
  const TurnPlan plan{
      .compared = {kNice10, kSchedIdle, kWeft, kLending, kDedicated, kWithoutArbiter},
      .workload = plainGets(),
      .takeTurn = [&](Rotation& rotation, std::size_t index) {
        return takeTurnInSteps(rotation, index, profile);
      }};
  return compareInTurns({job}, plan, effort)[0];
}

Report run(const Effort& effort) {
  const JobChoice choice = chooseJobs(effort, kFinelyCountedJobs);
  const NamedJob slowRampJob = chooseJobs(effort, "x264-large").jobs[0];
  requireTestbed();
  const Clock::duration slowStep = effort.quick ? effort.length : kSlowdown * effort.length;
  const double capacity = measureLoadCapacity(plainGets(), effort.quick ? slowStep / 2 : slowStep);

  const LoadProfile profile = makeProfile(capacity, effort.length, effort.quick);
  const TurnPlan plan{.compared = {kSchedIdle, kCpuIdle, kWeft, kWeftOutside},
                      .workload = plainGets(),
                      .takeTurn = [&](Rotation& rotation, std::size_t index) {
                        return takeWholeTurn(rotation, index, profile);
                      }};
  auto comparisons = compareInTurns(choice.jobs, plan, effort);
  const auto title = "From nothing to " +
                     formatNumber(std::ranges::max(profile, {}, &LoadStep::rate).rate) +
                     " gets/s and back";
  Report report{.tables = {turnTable("whole", title, comparisons)},
                .targets = defaultModeTargets(comparisons),
                .plots = {tailAndBatchPlot("jobs", "memcached over a ramp, beside a batch job",
                                           comparisons, plan.compared)}};

  const LoadProfile slowProfile = makeProfile(capacity, slowStep, effort.quick);
  JobComparison modes = compareModes(slowRampJob, slowProfile, effort);
  reportSlowRamp(modes, slowProfile, report);
  modes.job += ", slow ramp";
  comparisons.push_back(std::move(modes));
  finishReport(report, comparisons, choice, {effort.rounds, durationOf(profile)});
  return report;
}

}  // namespace

Experiment rampExperiment() {
  return {.name = "ramp",
          .summary = "memcached beside six batch jobs, as its load rises and falls (needs root)",
          .defaultRounds = 6,
          .defaultSeconds = 0.06,
          .flags = {"job"},
          .run = run};
}

}  // namespace weft::bench
