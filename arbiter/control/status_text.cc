#include "control/status_text.h"

#include <algorithm>
#include <sstream>

namespace weft::arbiter {
namespace {

std::string restOf(std::istream& line) {
  std::string rest;
  line.ignore();
  std::getline(line, rest);
  return rest;
}

support::CpuList cpusOf(std::istream& line) {
  return support::parseCpuList(restOf(line)).value_or(support::CpuList{});
}

// The value of an enum whose `names` are in order. Nothing for a name of a later release.
template <typename Enum, typename Names>
std::optional<Enum> valueNamed(const Names& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  return found != names.end() ? std::optional(Enum(found - names.begin())) : std::nullopt;
}

void encodeApp(const AppStatus& app, std::ostream& text) {
  text << "\napp " << app.pid << ' ' << app.uid << ' ' << app.requestedCores;
  text << "\nname " << app.name << "\ncpus " << support::formatCpuList(app.cpus);
  text << "\nlent " << support::formatCpuList(app.lentCpus);
  text << "\ndemand " << app.demandCores << ' ' << nameOf(app.shortfall);
  text << "\ntally " << app.grants << ' ' << app.forcedReleases;
  if (app.priority) text << "\npriority " << *app.priority;
  if (app.mode) text << "\nmode " << nameOf(*app.mode);
  if (app.protection) text << "\nprotection " << nameOf(*app.protection);
  if (!app.protectionReason.empty()) text << "\nreason " << app.protectionReason;
  if (!app.load) return;
  text << "\nload " << app.load->utilization << ' ' << app.load->loadFactor << ' '
       << app.load->busyNanoseconds << ' ' << app.load->coresBeyondRequest;
}

void decodeAppLine(const std::string& key, std::istream& line, AppStatus& app) {
  if (key == "name") app.name = restOf(line);
  if (key == "cpus") app.cpus = cpusOf(line);
  if (key == "lent") app.lentCpus = cpusOf(line);
  if (key == "demand") {
    line >> app.demandCores;
    app.shortfall = valueNamed<Shortfall>(kShortfallNames, restOf(line)).value_or(Shortfall::kNone);
  }
  if (key == "tally") line >> app.grants >> app.forcedReleases;
  if (key == "priority") line >> app.priority.emplace();
  if (key == "mode") app.mode = valueNamed<Mode>(kModeNames, restOf(line));
  if (key == "protection") app.protection = valueNamed<Protection>(kProtectionNames, restOf(line));
  if (key == "reason") app.protectionReason = restOf(line);
  if (key == "load") {
    AppLoad& load = app.load.emplace();
    line >> load.utilization >> load.loadFactor >> load.busyNanoseconds >> load.coresBeyondRequest;
  }
}

}  // namespace

std::string encodeStatus(const Status& status) {
  std::ostringstream text;
  text << "scope " << status.scope << "\ncgroup " << status.cgroupVersion;
  text << "\nunmanaged " << support::formatCpuList(status.unmanagedCpus);
  text << "\nreserved " << support::formatCpuList(status.reservedCpus);
  text << "\ncounts " << status.grants << ' ' << status.forcedReleases << ' ' << status.repairs;
  for (const auto& warning : status.warnings) text << "\nwarning " << warning;
  for (const auto& app : status.apps) encodeApp(app, text);
  // Last, because with many thousands of CPUs the reply has no room for them all.
  for (const auto& core : status.cores) {
    text << "\ncore " << core.socket << ' ' << core.node << ' '
         << support::formatCpuList(core.cpus);
  }
  text << '\n';
  return text.str();
}

Status decodeStatus(const std::string& text) {
  Status status;
  std::istringstream lines(text);
  for (std::string content; std::getline(lines, content) && !lines.eof();) {
    std::istringstream line(content);
    std::string key;
    line >> key;
    if (key == "scope") status.scope = restOf(line);
    if (key == "cgroup") line >> status.cgroupVersion;
    if (key == "unmanaged") status.unmanagedCpus = cpusOf(line);
    if (key == "reserved") status.reservedCpus = cpusOf(line);
    if (key == "counts") line >> status.grants >> status.forcedReleases >> status.repairs;
    if (key == "warning") status.warnings.push_back(restOf(line));
    if (key == "core") {
      PhysicalCore core;
      line >> core.socket >> core.node;
      core.cpus = cpusOf(line);
      if (!core.cpus.empty()) status.cores.push_back(std::move(core));
    }
    if (key == "app") {
      AppStatus& app = status.apps.emplace_back();
      line >> app.pid >> app.uid >> app.requestedCores;
    }
    if (!status.apps.empty()) decodeAppLine(key, line, status.apps.back());
  }
  return status;
}

}  // namespace weft::arbiter
