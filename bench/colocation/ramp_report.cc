#include "colocation/ramp_report.h"

#include "colocation/comparison_report.h"

namespace weft::bench {
namespace {

// The middle of each step, in seconds.
Samples timesOf(const LoadProfile& profile) {
  Samples times;
  for (Seconds start{}; const LoadStep& step : profile) {
    times.push_back(Seconds(start + step.duration / 2).count());
    start += step.duration;
  }
  return times;
}

Table stepTable(const JobComparison& comparison, const LoadProfile& profile) {
  Table table{"steps",
              "The slow ramp, step by step",
              {{"setup", "memcached"},
               {"seconds", "Second", 2},
               {"gets_per_second", "Gets/s"},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"p999_us", "p99.9 µs"},
               {"cores", "Cores held"},
               {"batch_per_second", "Batch/s"}}};
  const Samples times = timesOf(profile);
  for (const Setup& setup : comparison.compared) {
    for (std::size_t step = 0; step < profile.size(); ++step) {
      auto& row = table.rows.emplace_back();
      row = {std::string(setup.name), times[step], profile[step].rate};
      for (const Measure measure :
           {&Turn::p50Us, &Turn::p99Us, &Turn::p999Us, &Turn::cores, &Turn::batchPerSecond}) {
        row.emplace_back(summarize(comparison.samples(setup, measure, step)));
      }
    }
  }
  return table;
}

Plot plotOverTime(const JobComparison& comparison, const LoadProfile& profile) {
  const Samples times = timesOf(profile);
  Series load{"load", times};
  for (const LoadStep& step : profile) load.y.push_back(single(step.rate / 1000));
  const auto panel = [&](const char* label, Measure measure, bool logarithmic) {
    Panel result{.xLabel = "Seconds", .yLabel = label, .logarithmic = logarithmic};
    for (const Setup& setup : comparison.compared) {
      Series& series = result.series.emplace_back(Series{std::string(setup.name), times});
      for (std::size_t step = 0; step < profile.size(); ++step) {
        series.y.push_back(summarize(comparison.samples(setup, measure, step)));
      }
    }
    return result;
  };
  return {"time",
          "memcached beside " + comparison.job + ", as its load rises and falls",
          3,
          {{.xLabel = "Seconds", .yLabel = "Thousand gets/s", .series = {load}},
           panel("Cores held", &Turn::cores, false),
           panel("Batch work/s", &Turn::batchPerSecond, false),
           panel("p50 µs", &Turn::p50Us, true),
           panel("p99 µs", &Turn::p99Us, true),
           panel("p99.9 µs", &Turn::p999Us, true)}};
}

}  // namespace

void reportSlowRamp(const JobComparison& comparison, const LoadProfile& profile, Report& report) {
  const auto title = "Every mode, over a slow ramp of " +
                     formatNumber(Seconds(durationOf(profile)).count(), 1) + " s";
  report.tables.push_back(turnTable("modes", title, {comparison}));
  report.tables.push_back(stepTable(comparison, profile));
  report.plots.push_back(plotOverTime(comparison, profile));
  for (const Setup& setup : {setups::kDedicated, setups::kLending}) {
    report.targets.push_back(atLeast(
        comparison.job + ", slow ramp: p99 of stock at nice 10 / " + std::string(setup.name),
        comparison.ratio(setups::kNice10, setup, &Turn::p99Us), 10));
  }
}

}  // namespace weft::bench
