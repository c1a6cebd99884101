// weft doctor: what on this machine stands in Weft's way, and the remedies.

#include <gflags/gflags.h>

#include <algorithm>
#include <cstdio>

#include "doctor/findings.h"
#include "doctor/findings_json.h"
#include "socket_choice.h"
#include "subcommands.h"
#include "view/lines.h"

DECLARE_bool(json);

namespace weft::cli {
namespace {

using Level = Finding::Level;

// 1 and 2 mean what they do for every command.
constexpr int kOnlyWarnings = 3;

void addFinding(Lines& lines, const Finding& finding, std::size_t width) {
  constexpr std::array kLabels{"ok    ", "WARN  ", "FAIL  "};
  const std::string label = kLabels.at(static_cast<std::size_t>(finding.level));
  addWrapped(lines, {label + finding.topic + ": " + finding.text}, width, label.size());
  if (finding.remedy.empty()) return;
  addWrapped(lines, {std::string(label.size(), ' ') + "Remedy: " + finding.remedy}, width,
             label.size());
}

int run(const Arguments& /*operands*/) {
  const auto socket = chosenSocket();
  const Findings findings =
      examine(probeThisMachine(socket == kNoSocket ? "" : socket, isSocketNamed()));
  const auto failures = std::ranges::count(findings, Level::kFailure, &Finding::level);
  const auto warnings = std::ranges::count(findings, Level::kWarning, &Finding::level);
  if (FLAGS_json) {
    std::fputs(formatFindingsAsJson(findings).c_str(), stdout);
  } else {
    Lines lines;
    for (const Finding& finding : findings) addFinding(lines, finding, outputWidth());
    std::printf("%s\n%s, %s.\n", join(lines).c_str(), countOf(failures, "failure").c_str(),
                countOf(warnings, "warning").c_str());
  }
  if (failures > 0) return 1;
  return warnings > 0 ? kOnlyWarnings : 0;
}

}  // namespace

Command doctorCommand() {
  return {.name = "doctor",
          .summary = "Check this machine, and give the remedy for each finding",
          .flags = {"socket", "json"},
          .run = run};
}

}  // namespace weft::cli
