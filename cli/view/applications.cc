#include "view/applications.h"

#include <algorithm>
#include <span>

namespace weft::cli {
namespace {

using arbiter::AppStatus;
using arbiter::State;
using Processes = std::span<const AppStatus>;

void addCpus(support::CpuList& cpus, const support::CpuList& more) {
  cpus.insert(cpus.end(), more.begin(), more.end());
  std::ranges::sort(cpus);
}

// A client can ask for as many cores as an int holds.
void addCores(int& cores, int more) {
  cores += std::min(more, std::numeric_limits<int>::max() - cores);
}

void add(AppStatus& whole, const AppStatus& process) {
  addCpus(whole.cpus, process.cpus);
  addCpus(whole.lentCpus, process.lentCpus);
  addCores(whole.requestedCores, process.requestedCores);
  addCores(whole.demandCores, process.demandCores);
  whole.grants += process.grants;
  whole.forcedReleases += process.forcedReleases;
  whole.isUpToDate = whole.isUpToDate && process.isUpToDate;
  if (!whole.priority) whole.priority = process.priority;
  if (!whole.mode) whole.mode = process.mode;
  if (whole.shortfall == arbiter::Shortfall::kNone) whole.shortfall = process.shortfall;
  whole.holdsWrites = whole.holdsWrites || process.holdsWrites;
  // A process that has had to do without io_uring speaks for all.
  whole.io = std::max(whole.io, process.io);
  // The weakest protection comes last in its enum.
  if (process.protection > whole.protection) {
    whole.protection = process.protection;
    whole.protectionReason = process.protectionReason;
  }
}

// The averages are per core, and a process without one counts as having one.
std::optional<arbiter::AppLoad> loadOf(Processes processes) {
  arbiter::AppLoad sum;
  double cores = 0;
  for (const AppStatus& process : processes) {
    if (!process.load) continue;
    const auto weight = static_cast<double>(std::max<std::size_t>(process.cpus.size(), 1));
    sum.utilization += weight * process.load->utilization;
    sum.loadFactor += weight * process.load->loadFactor;
    cores += weight;
  }
  if (cores == 0) return std::nullopt;
  return arbiter::AppLoad{sum.utilization / cores, sum.loadFactor / cores};
}

std::optional<State> stateOf(Processes processes) {
  const auto any = [&](State state) {
    return std::ranges::count(processes, state, &AppStatus::state) > 0;
  };
  const auto isOnACore = [](const AppStatus& process) {
    return process.state == State::kHosted && !process.cpus.empty();
  };
  if (std::ranges::any_of(processes, isOnACore)) return State::kHosted;
  if (any(State::kNoCores)) return State::kNoCores;
  return any(State::kHosted) ? State::kHosted : processes.front().state;
}

std::vector<Trouble> troublesOf(Processes processes) {
  std::vector<Trouble> troubles;
  for (const AppStatus& process : processes) {
    const State state = process.state.value_or(State::kHosted);
    if (state == State::kHosted) continue;
    auto same = std::ranges::find_if(troubles, [&](const Trouble& trouble) {
      return trouble.state == state && trouble.reason == process.stateReason;
    });
    if (same == troubles.end()) same = troubles.insert(same, {state, process.stateReason});
    ++same->processes;
  }
  return troubles;
}

Application combine(Processes processes) {
  Application application{processes.front(), processes.size(), troublesOf(processes)};
  for (const AppStatus& process : processes.subspan(1)) add(application.whole, process);
  application.whole.load = loadOf(processes);
  application.whole.state = stateOf(processes);
  return application;
}

}  // namespace

std::vector<Application> applicationsOf(const arbiter::Status& status) {
  std::vector<AppStatus> sorted = status.apps;
  std::ranges::stable_sort(sorted, {}, &AppStatus::group);
  std::vector<Application> applications;
  for (Processes rest = sorted; !rest.empty();) {
    // An arbiter from before groups existed gives 0 for every process.
    const std::uint64_t group = rest.front().group;
    const auto count = group == 0 ? 1 : std::ranges::count(rest, group, &AppStatus::group);
    applications.push_back(combine(rest.first(count)));
    rest = rest.subspan(count);
  }
  return applications;
}

std::string describe(const Trouble& trouble, const Application& application) {
  std::string text = trouble.state == State::kNoCores ? "has no cores" : "is unhosted";
  if (trouble.processes < application.processes) {
    text += " in " + std::to_string(trouble.processes) + " of " +
            std::to_string(application.processes) + " processes";
  }
  return text + ": " + trouble.reason;
}

}  // namespace weft::cli
