#include <algorithm>
#include <cmath>

#include "bench/progress.h"
#include "output/results.h"

namespace weft::bench {

std::string Result::outcome() const {
  if (status == Status::kSkipped) return "skipped: " + problem;
  if (status == Status::kFailed) return "failed: " + problem;
  auto text = "measured in " + formatDuration(duration);
  if (stolenPercent >= 0.05)
    text += ", with " + formatNumber(stolenPercent, 1) + "% of time stolen";
  if (report.targets.empty()) return text;
  return text + "; " + std::to_string(std::ranges::count_if(report.targets, &Target::isMet)) +
         " of " + std::to_string(report.targets.size()) + " targets met";
}

Table targetTable(const std::vector<Target>& targets) {
  Table table{"targets",
              "Weft against its targets",
              {{"figure", "Figure"},
               {"measured", "Measured", 2},
               {"bound", "Must be"},
               {"limit", "Limit", 2},
               {"met", "Met"}}};
  for (const Target& target : targets) {
    const char* met = target.isMet() ? "yes" : "no";
    table.rows.push_back({target.name, target.measured,
                          target.bound == Target::Bound::kAtMost ? "at most" : "at least",
                          target.limit, std::isnan(target.measured.median) ? "unknown" : met});
  }
  return table;
}

std::string formatAsText(const Results& results) {
  const auto fact = [&](const std::string& key) {
    return formatCell(std::ranges::find(results.machine, key, &Fact::key)->value, 0);
  };
  auto text = fact("processor") + ", " + fact("cpus") + " CPUs, Linux " + fact("kernel") + "\n" +
              kSpreadNote + "\n";
  for (const Result& result : results.experiments) {
    const Report& report = result.report;
    text.append("\n== ").append(result.experiment).append(": ").append(result.outcome()) += '\n';
    for (const auto& table : report.tables) text.append("\n").append(formatTable(table));
    if (!report.targets.empty()) text.append("\n").append(formatTable(targetTable(report.targets)));
    if (!report.notes.empty()) text += '\n';
    for (const auto& note : report.notes) text.append(note).append("\n");
  }
  return text;
}

}  // namespace weft::bench
