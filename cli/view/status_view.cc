#include "view/status_view.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "support/table.h"
#include "view/applications.h"
#include "view/core_map.h"
#include "view/io_words.h"

namespace weft::cli {
namespace {

using arbiter::AppStatus;
using arbiter::Shortfall;
using arbiter::Status;
using std::to_string;

std::string explainShortfall(const AppStatus& app) {
  switch (app.shortfall) {
    case Shortfall::kRelease:
      return "it is waiting for a core to be released";
    case Shortfall::kNoCores:
      return "there are no more cores to grant";
    case Shortfall::kUserLimit:
      if (!app.labels.pod.empty()) return "its container is at its limit of weft.io/cores";
      return app.allocation.empty() ? "its user is at the max_cores of the arbiter's configuration"
                                    : "its allocation is at its max_cores";
    case Shortfall::kOwnLimit:
      return "it asks for no more than its own --max_cores";
    case Shortfall::kNoThread:
      return "none of its threads is waiting for another";
    case Shortfall::kConstraint:
      return "no other core meets its noSharedCores or singleNUMAOnly";
    case Shortfall::kPriority:
      return "a better priority holds the cores";
    case Shortfall::kFairShare:
      return "it shares the cores with others of its priority";
    case Shortfall::kNone:
      break;
  }
  return "";
}

void addSummary(Lines& lines, const Status& status, std::size_t width) {
  std::size_t cpus = 0;
  for (const auto& core : status.cores) cpus += core.cpus.size();
  std::size_t granted = 0;
  for (const AppStatus& app : status.apps) granted += app.cpus.size();
  addWrapped(lines,
             {"Arbiter of " + (status.scope.empty() ? "the machine" : "scope " + status.scope) +
                  ": " + countOf(cpus, "CPU") + ", " + to_string(status.reservedCpus.size()) +
                  " reserved, " + to_string(granted) + " granted",
              Line::Tone::kHeading},
             width);
  addWrapped(lines,
             {"Since its start: " + countOf(status.grants, "grant") + ", " +
              countOf(status.forcedReleases, "forced preemption") + ", " +
              countOf(status.repairs, "repair")},
             width);
  addWrapped(lines, {"Unmanaged CPUs: " + support::formatCpuList(status.unmanagedCpus)}, width);
  for (const auto& warning : status.warnings) {
    addWrapped(lines, {"Warning: " + warning, Line::Tone::kAlert}, width);
  }
}

std::ptrdiff_t columnOf(const support::Table& table, std::string_view heading) {
  return std::ranges::find(table.columns, heading, &support::Column::heading) -
         table.columns.begin();
}

// The table need not have that column.
void dropColumn(support::Table& table, std::string_view heading) {
  const auto column = columnOf(table, heading);
  if (column == std::ssize(table.columns)) return;
  table.columns.erase(table.columns.begin() + column);
  for (auto& row : table.rows) row.erase(row.begin() + column);
}

support::Table tableOf(const std::vector<Application>& apps) {
  support::Table table;
  for (const std::string heading : {"KEY", "PID", "NAME", "PROCS", "STATE", "PRIO", "DEMAND",
                                    "WANTS", "HOLDS", "UTIL%", "LOAD", "FORCED", "CPUS"}) {
    table.columns.push_back({.heading = heading, .decimals = heading == "LOAD" ? 2 : 0});
  }
  const auto number = [](auto value) { return static_cast<double>(value); };
  const double none = std::nan("");
  for (const Application& application : apps) {
    const AppStatus& app = application.whole;
    table.rows.push_back({keyOf(table.rows.size(), apps.size()), to_string(app.pid), app.name,
                          number(application.processes), app.state ? nameOf(*app.state) : "-",
                          app.priority ? number(*app.priority) : none, number(app.demandCores),
                          number(app.requestedCores), number(app.cpus.size()),
                          app.load ? 100 * app.load->utilization : none,
                          app.load ? app.load->loadFactor : none, number(app.forcedReleases),
                          app.cpus.empty() ? "-" : support::formatCpuList(app.cpus)});
  }
  if (std::ranges::all_of(apps, [](const Application& app) { return app.processes == 1; })) {
    dropColumn(table, "PROCS");
  }
  return table;
}

Lines linesOf(const support::Table& table) {
  Lines lines;
  std::istringstream text(support::formatTable(table));
  for (std::string line; std::getline(text, line);) lines.push_back({line});
  lines.front().tone = Line::Tone::kHeading;
  return lines;
}

void addTable(Lines& lines, const std::vector<Application>& apps, std::size_t width) {
  support::Table table = tableOf(apps);
  const auto fits = [&] {
    return std::ranges::all_of(linesOf(table),
                               [&](const Line& line) { return line.text.size() <= width; });
  };
  // The kernel keeps 15 bytes of a name, so only escapes make one longer.
  constexpr std::size_t kLongestName = 15;
  if (!fits()) {
    for (auto& row : table.rows) {
      auto& name = std::get<std::string>(row[columnOf(table, "NAME")]);
      if (name.size() > kLongestName) name.replace(kLongestName - 1, std::string::npos, "+");
    }
  }
  for (const auto* heading : {"CPUS", "DEMAND", "PID", "FORCED", "PROCS", "PRIO", "LOAD", "UTIL%",
                              "WANTS", "STATE", "NAME"}) {
    if (fits()) break;
    dropColumn(table, heading);
  }
  std::ranges::move(linesOf(table), std::back_inserter(lines));
}

// Says why an application is not hosted, or has fewer cores than it would use.
void addReasons(Lines& lines, const std::vector<Application>& apps, std::size_t width) {
  for (std::size_t index = 0; index < apps.size(); ++index) {
    const AppStatus& app = apps[index].whole;
    const auto say = [&](const std::string& text) {
      addWrapped(lines,
                 {keyOf(index, apps.size()) + " (" + app.name + ") " + text, Line::Tone::kAlert},
                 width);
    };
    for (const Trouble& trouble : apps[index].troubles) say(describe(trouble, apps[index]));
    if (app.shortfall == Shortfall::kNone || app.state == arbiter::State::kNoCores) continue;
    say("holds " + to_string(app.cpus.size()) + " of " + countOf(app.demandCores, "core") + ": " +
        explainShortfall(app));
  }
}

// These three give an empty line if there is nothing to say.

Line allocationOf(const AppStatus& app) {
  std::string text;
  const auto add = [&](const char* kind, const std::string& label) {
    if (!label.empty()) text.append(text.empty() ? "" : ", ").append(kind).append(label);
  };
  add("namespace ", app.labels.podNamespace);
  add("pod ", app.labels.pod);
  add("container ", app.labels.container);
  if (app.labels.pod.empty()) add("allocation ", app.allocation);
  return {text};
}

Line protectionOf(const AppStatus& app) {
  if (!app.mode || !app.protection) return {};
  const std::string text = "mode " + nameOf(*app.mode) + ", protection " + nameOf(*app.protection);
  if (app.protectionReason.empty()) return {text};
  return {text + ": " + app.protectionReason, Line::Tone::kAlert};
}

Line ioOf(const AppStatus& app) {
  if (!app.io) return {};
  std::string text = "I/O through " + backendOf(*app.io);
  if (app.settings) text += app.holdsWrites ? ", writes held" : ", writes not held";
  const std::string reason = reasonFor(*app.io);
  return {reason.empty() ? text : text + ": " + reason};
}

// Adds what the table has no room for on a terminal of 80 columns. Applications for which `lineOf`
// says the same share a line.
void addNotes(Lines& lines, const std::vector<Application>& apps, Line (*lineOf)(const AppStatus&),
              std::size_t width) {
  struct Group {
    std::string keys;
    Line line;
  };
  std::vector<Group> groups;
  for (std::size_t index = 0; index < apps.size(); ++index) {
    const Line line = lineOf(apps[index].whole);
    if (line.text.empty()) continue;
    const auto same =
        std::ranges::find(groups, line.text, [](const Group& group) { return group.line.text; });
    if (same == groups.end()) {
      groups.push_back({keyOf(index, apps.size()), line});
    } else {
      same->keys += ", " + keyOf(index, apps.size());
    }
  }
  for (const auto& [keys, line] : groups)
    addWrapped(lines, {keys + ": " + line.text, line.tone}, width);
}

}  // namespace

Lines viewStatus(const Status& status, std::size_t width) {
  Lines lines;
  addSummary(lines, status, width);
  lines.emplace_back();
  const auto apps = applicationsOf(status);
  if (apps.empty()) {
    lines.push_back({"No applications."});
  } else {
    addTable(lines, apps, width);
    addNotes(lines, apps, allocationOf, width);
    addNotes(lines, apps, protectionOf, width);
    addNotes(lines, apps, ioOf, width);
    addReasons(lines, apps, width);
  }
  if (status.omittedApps > 0) {
    addWrapped(lines,
               {"The arbiter's answer had no room for " + to_string(status.omittedApps) +
                    " more of the processes.",
                Line::Tone::kAlert},
               width);
  }
  lines.emplace_back();
  // The map's letters are those of the table.
  Status byApplication = status;
  byApplication.apps.clear();
  for (const Application& app : apps) byApplication.apps.push_back(app.whole);
  addCoreMap(lines, byApplication, width);
  return lines;
}

}  // namespace weft::cli
