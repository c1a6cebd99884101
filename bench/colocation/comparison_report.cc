#include "colocation/comparison_report.h"

#include <utility>

#include "colocation/turns.h"

namespace weft::bench {
namespace {

std::string targetName(const JobComparison& comparison, const Setup& setup, const char* figure) {
  const char* where = setup == setups::kWeftOutside ? ", outside the scope: " : ": ";
  return comparison.job + where + figure + " / baseline's";
}

Table stealTable(const std::vector<JobComparison>& comparisons) {
  Table table{"steal",
              "CPU time that a hypervisor withheld",
              {{"job", "Job"},
               {"repeated", "Rounds repeated"},
               {"marked", "Rounds marked"},
               {"percent_by_round", "Stolen % in each round"}}};
  for (const JobComparison& comparison : comparisons) {
    const StealLog& log = comparison.steal;
    table.rows.push_back({comparison.job, static_cast<double>(log.repeated),
                          static_cast<double>(log.marked()), log.describeRounds()});
  }
  return table;
}

std::string stealNote(const std::vector<JobComparison>& comparisons) {
  double rounds = 0;
  double repeated = 0;
  double marked = 0;
  for (const JobComparison& comparison : comparisons) {
    rounds += static_cast<double>(comparison.rounds.size());
    repeated += comparison.steal.repeated;
    marked += comparison.steal.marked();
  }
  auto note =
      "Of " + formatNumber(rounds) + " rounds, " + formatNumber(marked) + " kept a steal above " +
      formatNumber(Steal::kTolerablePercent, 1) +
      "%, and are in the figures and marked with a star. Rounds measured again because of steal: " +
      formatNumber(repeated) + ".";
  if (4 * marked > rounds) note += " Too many rounds are spoiled to trust the p99 and the p99.9.";
  return note;
}

}  // namespace

Table turnTable(std::string key, std::string title, const std::vector<JobComparison>& comparisons) {
  Table table{std::move(key),
              std::move(title),
              {{"job", "Job"},
               {"setup", comparisons.front().server},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"p999_us", "p99.9 µs"},
               {"cpu_us_per_request", "CPU µs/request", 1},
               {"batch_per_second", "Batch/s"},
               {"bad_replies", "Bad replies"}}};
  for (const JobComparison& comparison : comparisons) {
    for (const Setup& setup : comparison.compared) {
      auto& row = table.rows.emplace_back();
      row = {comparison.job, std::string(setup.name)};
      for (const Measure measure : {&Turn::p50Us, &Turn::p99Us, &Turn::p999Us,
                                    &Turn::cpuUsPerRequest, &Turn::batchPerSecond}) {
        row.emplace_back(summarize(comparison.samples(setup, measure)));
      }
      row.emplace_back(comparison.badReplies(setup));
    }
  }
  return table;
}

std::vector<Target> tailTargets(const std::vector<JobComparison>& comparisons, double limit) {
  std::vector<Target> targets;
  for (const JobComparison& comparison : comparisons) {
    for (const Setup& setup : {setups::kWeft, setups::kWeftOutside}) {
      targets.push_back(atMost(targetName(comparison, setup, "p99"),
                               comparison.overBaseline(setup, &Turn::p99Us), limit));
    }
  }
  return targets;
}

std::vector<Target> defaultModeTargets(const std::vector<JobComparison>& comparisons) {
  std::vector<Target> targets;
  for (const JobComparison& comparison : comparisons) {
    for (const Setup& setup : {setups::kWeft, setups::kWeftOutside}) {
      const auto name = [&](const char* figure) { return targetName(comparison, setup, figure); };
      const auto ratio = [&](Measure measure) { return comparison.overBaseline(setup, measure); };
      targets.push_back(atMost(name("p99"), ratio(&Turn::p99Us), 0.7));
      targets.push_back(atMost(name("p50"), ratio(&Turn::p50Us), 1));
      targets.push_back(atLeast(name("batch work"), ratio(&Turn::batchPerSecond), 0.95));
    }
  }
  return targets;
}

Plot tailAndBatchPlot(std::string key, std::string title,
                      const std::vector<JobComparison>& comparisons,
                      const std::vector<Setup>& shown) {
  Panel tail{.title = comparisons.front().server + "'s p99 latency (lower is better)",
             .yLabel = "µs"};
  Panel batch{.title = "The job's throughput, against that at SCHED_IDLE (higher is better)",
              .yLabel = "%"};
  for (const JobComparison& comparison : comparisons) tail.categories.push_back(comparison.job);
  batch.categories = tail.categories;
  for (const Setup& setup : shown) {
    if (!comparisons.front().has(setup)) continue;
    Series& tails = tail.series.emplace_back(Series{std::string(setup.name)});
    Series& shares = batch.series.emplace_back(Series{std::string(setup.name)});
    for (const JobComparison& comparison : comparisons) {
      tails.y.push_back(summarize(comparison.samples(setup, &Turn::p99Us)));
      const Samples share = ratios(comparison.samples(setup, &Turn::batchPerSecond),
                                   comparison.samples(setups::kSchedIdle, &Turn::batchPerSecond));
      shares.y.push_back(summarize(ratios(share, 0.01)));
    }
  }
  return {std::move(key), std::move(title), 1, {tail, batch}};
}

void addStealAndBadReplies(Report& report, const std::vector<JobComparison>& comparisons) {
  report.tables.push_back(stealTable(comparisons));

  double badReplies = 0;
  for (const JobComparison& comparison : comparisons) {
    for (const Setup& setup : comparison.compared) badReplies += comparison.badReplies(setup);
  }
  report.targets.push_back(atMost("wrong or missing replies", single(badReplies), 0));
  report.notes.push_back(stealNote(comparisons));
  noteIfNotRealTime(report);
}

void finishReport(Report& report, const std::vector<JobComparison>& comparisons,
                  const JobChoice& choice, const Effort& effort) {
  auto& notes = report.notes;
  notes.insert(notes.begin(), effort.describe() + " Ratios are taken within a round.");
  if (whyNoCpuIdle()) {
    notes.push_back(
        "The baseline is stock with the job at SCHED_IDLE. That with cpu.idle is left "
        "out: " +
        *whyNoCpuIdle() + ".");
  } else if (comparisons.front().has(setups::kCpuIdle)) {
    notes.emplace_back(
        "The baseline is stock with the job at SCHED_IDLE or under cpu.idle, whichever has the "
        "better median in that figure.");
  }
  notes.insert(notes.end(), choice.notes.begin(), choice.notes.end());
  addStealAndBadReplies(report, comparisons);
}

}  // namespace weft::bench
