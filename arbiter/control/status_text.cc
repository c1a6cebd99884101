#include "control/status_text.h"

#include <algorithm>
#include <sstream>

#include "protocol/messages.h"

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

void encodeHosting(const AppStatus& app, std::ostream& text) {
  if (app.state) text << "\nstate " << nameOf(*app.state);
  if (!app.stateReason.empty()) text << "\nbecause " << app.stateReason;
  text << "\ngroup " << app.group;
  if (!app.unit.empty()) text << "\nunit " << app.unit;
  text << "\ntimes " << app.waitedNanoseconds << ' ' << app.shortNanoseconds;
  if (const auto& settings = app.settings) {
    text << "\nsettings " << settings->minCores << ' ' << settings->maxCores << ' '
         << settings->priority << ' ' << settings->isOn << ' ' << nameOf(settings->mode);
  }
  if (!app.isUpToDate) text << "\nbehind";
  if (app.holdsWrites) text << "\nholding";
  if (!app.counters) return;
  text << "\ndelays " << app.counters->delayNanoseconds;
  for (const std::uint64_t count : app.counters->delays) text << ' ' << count;
  text << "\ndepartures";
  for (const std::uint64_t count : app.counters->departures) text << ' ' << count;
}

void decodeHostingLine(const std::string& key, std::istream& line, AppStatus& app) {
  if (key == "state") app.state = valueNamed<State>(kStateNames, restOf(line));
  if (key == "because") app.stateReason = restOf(line);
  if (key == "group") line >> app.group;
  if (key == "unit") app.unit = restOf(line);
  if (key == "times") line >> app.waitedNanoseconds >> app.shortNanoseconds;
  if (key == "settings") {
    ServerSettings& settings = app.settings.emplace();
    line >> settings.minCores >> settings.maxCores >> settings.priority >> settings.isOn;
    settings.mode = valueNamed<Mode>(kModeNames, restOf(line)).value_or(Mode::kAuto);
  }
  if (key == "behind") app.isUpToDate = false;
  if (key == "holding") app.holdsWrites = true;
  if (key == "delays") {
    line >> app.counters.emplace().delayNanoseconds;
    for (std::uint64_t& count : app.counters->delays) line >> count;
  }
  if (key == "departures" && app.counters) {
    for (std::uint64_t& count : app.counters->departures) line >> count;
  }
}

void encodeAllocation(const AppStatus& app, std::ostream& text) {
  if (!app.allocation.empty()) text << "\nallocation " << app.allocation;
  if (!app.labels.podNamespace.empty()) text << "\nnamespace " << app.labels.podNamespace;
  if (!app.labels.pod.empty()) text << "\npod " << app.labels.pod;
  if (!app.labels.container.empty()) text << "\ncontainer " << app.labels.container;
}

void decodeAllocationLine(const std::string& key, std::istream& line, AppStatus& app) {
  if (key == "allocation") app.allocation = restOf(line);
  if (key == "namespace") app.labels.podNamespace = restOf(line);
  if (key == "pod") app.labels.pod = restOf(line);
  if (key == "container") app.labels.container = restOf(line);
}

std::string encodeApp(const AppStatus& app) {
  std::ostringstream text;
  text << "\napp " << app.pid << ' ' << app.uid << ' ' << app.requestedCores;
  text << "\nname " << app.name << "\ncpus " << support::formatCpuList(app.cpus);
  text << "\nlent " << support::formatCpuList(app.lentCpus);
  text << "\ndemand " << app.demandCores << ' ' << nameOf(app.shortfall);
  text << "\ntally " << app.grants << ' ' << app.forcedReleases;
  if (app.priority) text << "\npriority " << *app.priority;
  if (app.mode) text << "\nmode " << nameOf(*app.mode);
  if (app.protection) text << "\nprotection " << nameOf(*app.protection);
  if (!app.protectionReason.empty()) text << "\nreason " << app.protectionReason;
  if (app.io) text << "\nio " << static_cast<int>(*app.io);
  if (app.load) {
    text << "\nload " << app.load->utilization << ' ' << app.load->loadFactor << ' '
         << app.load->busyNanoseconds << ' ' << app.load->coresBeyondRequest;
  }
  encodeHosting(app, text);
  encodeAllocation(app, text);
  return text.str();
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
  if (std::uint16_t number = 0; key == "io" && line >> number && isIoChoice(number)) {
    app.io = IoChoice{number};
  }
  if (key == "load") {
    AppLoad& load = app.load.emplace();
    line >> load.utilization >> load.loadFactor >> load.busyNanoseconds >> load.coresBeyondRequest;
  }
  decodeHostingLine(key, line, app);
  decodeAllocationLine(key, line, app);
}

}  // namespace

std::string encodeStatus(const Status& status) {
  std::ostringstream text;
  text << "scope " << status.scope << "\ncgroup " << status.cgroupVersion;
  text << "\nunmanaged " << support::formatCpuList(status.unmanagedCpus);
  text << "\nreserved " << support::formatCpuList(status.reservedCpus);
  text << "\ncounts " << status.grants << ' ' << status.forcedReleases << ' ' << status.repairs;
  for (const auto& warning : status.warnings) text << "\nwarning " << warning;
  text << "\nbatch " << status.leftToBatchNanoseconds;
  if (!status.askerMayHaveCores) text << "\nonlooker";

  std::ostringstream cores;
  for (const auto& core : status.cores) {
    cores << "\ncore " << core.socket << ' ' << core.node << ' '
          << support::formatCpuList(core.cpus);
  }
  constexpr std::size_t kRoomToSaySo = 64;
  const std::size_t limit =
      kMaxReplyBytes - std::min(cores.view().size(), kMaxReplyBytes / 4) - kRoomToSaySo;
  std::size_t omitted = status.omittedApps + status.apps.size();
  for (const auto& app : status.apps) {
    const std::string lines = encodeApp(app);
    if (text.view().size() + lines.size() > limit) break;
    text << lines;
    --omitted;
  }
  if (omitted > 0) text << "\nomitted " << omitted;
  // Last, because with many thousands of CPUs the reply has no room for them all.
  text << cores.view() << '\n';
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
    if (key == "batch") line >> status.leftToBatchNanoseconds;
    if (key == "onlooker") status.askerMayHaveCores = false;
    if (key == "omitted") line >> status.omittedApps;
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
