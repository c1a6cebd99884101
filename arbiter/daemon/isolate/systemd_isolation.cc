#include "daemon/isolate/systemd_isolation.h"

#include <stdexcept>

#include "daemon/isolate/enable_cpusets.h"
#include "daemon/os/log.h"
#include "daemon/os/transient_scope.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using support::printable;

// The group of the systemd unit that `group` is in: the first on the way down that is no slice.
std::string unitOf(const std::string& group) {
  std::size_t end = 0;
  do {
    end = group.find('/', end + 1);
  } while (end != std::string::npos && group.substr(0, end).ends_with(".slice"));
  return group.substr(0, end);
}

}  // namespace

SystemdIsolation::SystemdIsolation(const Hierarchy& hierarchy, Journal& journal)
    : Isolation(hierarchy, journal), fences_(hierarchy, journal), root_(cpusets_) {
  enableCpusets(hierarchy, journal, Reach::kMachine);
}

void SystemdIsolation::setUnmanaged(const CpuList& unmanaged) {
  cpusets_.setUnmanaged(unmanaged);
  fences_.setUnmanaged(unmanaged, without(cpusets_.usable(), unmanaged));
}

std::optional<std::string> SystemdIsolation::sessionToLeave(pid_t pid) const {
  const std::string group = hierarchy_.groupOf(pid).value_or("");
  const std::string unit = unitOf(group);
  if (isWithin(group, std::string("/") + kSlice)) return std::nullopt;
  if (isWithin(group, "/user.slice")) return unit.substr(unit.rfind('/') + 1);
  // Moved out of its service or container, the process would escape that unit's limits and its
  // stop.
  throw std::runtime_error("the process is in " + printable(unit.empty() ? "/" : unit) +
                           "; give its unit Slice=weft.slice and Delegate=cpuset");
}

// A v2 group cannot have both processes and children with cpusets, so the processes move down.
std::string SystemdIsolation::splitUnitOf(pid_t pid) {
  if (sessionToLeave(pid)) throw std::runtime_error("the process was moved out of weft.slice");
  std::string unit = unitOf(hierarchy_.groupOf(pid).value_or(""));
  const std::string others = unit + "/others";
  groups_.keep(others);
  if (hierarchy_.childrenHaveCpusets(unit)) return unit;

  for (std::size_t end = 0; (end = unit.find('/', end + 1)) != std::string::npos;) {
    hierarchy_.giveChildrenCpusets(unit.substr(0, end));
  }
  groups_.record({others, unit, /*splitsOrigin=*/true});
  try {
    hierarchy_.create(others);
    if (!hierarchy_.moveAll(unit, others) || !hierarchy_.giveChildrenCpusets(unit)) {
      support::throwErrno("cannot make cpusets in " + printable(unit));
    }
  } catch (...) {
    groups_.remove(others);
    throw;
  }
  return unit;
}

std::string SystemdIsolation::addApp(pid_t pid, const std::string& origin) {
  const std::string unit = splitUnitOf(pid);
  std::string group = unit + "/app-" + std::to_string(pid);
  try {
    groups_.addApp(group, pid, origin == unit ? unit + "/others" : groups_.originOf(origin));
    Findings ignored;  // The next audit finds the same.
    fences_.refresh(groups_.apps(), ignored);
    if (hierarchy_.effectiveCpus(group) != cpusets_.usable()) {
      throw std::runtime_error(printable(unit) +
                               " may not use every CPU; remove AllowedCPUs= from it and its slice");
    }
  } catch (...) {
    removeApp(group);
    throw;
  }
  return group;
}

void SystemdIsolation::removeApp(const std::string& group) {
  groups_.removeApp(group);
  const std::string unit = parentOf(group);
  const auto isInUnit = [&](const std::string& app) { return parentOf(app) == unit; };
  if (std::ranges::any_of(groups_.apps(), isInUnit)) return;
  groups_.remove(unit + "/others");
  // The unit may go on running, as a server that is switched off does, and "others" had its fence.
  try {
    Findings ignored;  // The next audit finds the same.
    fences_.refresh(groups_.apps(), ignored);
  } catch (const std::runtime_error& error) {
    logWarning(error.what());
  }
}

// A process in any unit is behind a fence already.
void SystemdIsolation::addUnmanaged(pid_t pid) {
  if (hierarchy_.groupOf(pid).value_or("").empty()) {
    throw std::runtime_error("the process is in no systemd unit; start it in one");
  }
}

void SystemdIsolation::audit(bool thorough, Findings& findings) {
  groups_.removeLeftovers();
  fences_.refresh(groups_.apps(), findings);
  cpusets_.audit(thorough, findings);
  // The daemon has no group of its own here that could take the root's processes.
  root_.audit(std::nullopt, findings);
}

}  // namespace weft::arbiter
