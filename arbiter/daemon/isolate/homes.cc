#include "daemon/isolate/homes.h"

#include <stdexcept>

#include "daemon/isolate/affinities.h"
#include "daemon/os/log.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {

using support::printable;

std::string Homes::homeOf(pid_t pid) const {
  const auto group = hierarchy_.groupOf(pid);
  if (!group) throw std::runtime_error("the process has ended, or its cgroup's path is too long");
  const std::string origin = groups_.originOf(*group);
  const OwnGroup* const own = groups_.find(origin);
  return own != nullptr && own->splitsOrigin ? own->origin : origin;
}

void Homes::enableCpusetsAbove(const std::string& home) {
  auto& opened = journal_.state().opened;
  bool enabledAny = false;
  for (std::size_t end = 0; (end = home.find('/', end + 1)) != std::string::npos;) {
    const std::string group = home.substr(0, end);
    if (hierarchy_.childrenHaveCpusets(group)) continue;
    std::erase_if(opened, [&](const std::string& old) { return hierarchy_.inode(old) == 0; });
    opened.insert(group);
    journal_.save();
    if (!hierarchy_.giveChildrenCpusets(group)) {
      support::throwErrno("cannot enable cpusets in " + printable(group) +
                          "; move that cgroup's own processes to a child of it");
    }
    enabledAny = true;
  }
  if (enabledAny) restoreAffinities(journal_.state());
}

// A v2 group cannot have both processes and children with cpusets, so the processes move down.
void Homes::split(const std::string& home) {
  const std::string others = home + "/others";
  groups_.keep(others);
  if (groups_.find(others) != nullptr && hierarchy_.childrenHaveCpusets(home)) return;
  if (groups_.find(others) == nullptr && hierarchy_.inode(others) != 0) {
    throw std::runtime_error(printable(others) + " was not made by the arbiter; rename it");
  }

  enableCpusetsAbove(home);
  groups_.record({others, home, /*splitsOrigin=*/true});
  try {
    hierarchy_.create(others);
    if (!hierarchy_.moveAll(home, others) || !hierarchy_.giveChildrenCpusets(home)) {
      support::throwErrno("cannot make cpusets in " + printable(home) +
                          "; run the process in a cgroup of the type domain");
    }
  } catch (...) {
    groups_.remove(others);
    throw;
  }
}

std::string Homes::addApp(pid_t pid, const std::string& home) {
  split(home);
  std::string group = home + "/app-" + std::to_string(pid);
  try {
    groups_.addApp(group, pid, home + "/others");
    Findings ignored;  // The next audit finds the same.
    refreshFences(ignored);
    if (hierarchy_.effectiveCpus(group) != cpusets_.usable()) {
      throw std::runtime_error(printable(home) +
                               " may not use every CPU; remove AllowedCPUs= or --cpuset-cpus from "
                               "it and from the cgroups above it");
    }
  } catch (...) {
    removeApp(group);
    throw;
  }
  return group;
}

void Homes::removeApp(const std::string& group) {
  groups_.removeApp(group);
  const std::string home = parentOf(group);
  const auto isInHome = [&](const std::string& app) { return parentOf(app) == home; };
  if (std::ranges::any_of(groups_.apps(), isInHome)) return;
  groups_.remove(home + "/others");
  // The home may go on running, as a server that is switched off does, and "others" had its fence.
  try {
    Findings ignored;  // The next audit finds the same.
    refreshFences(ignored);
  } catch (const std::runtime_error& error) {
    logWarning(error.what());
  }
}

void Homes::refreshFences(Findings& findings) {
  std::set<std::string> exempt = groups_.apps();
  if (!ownTop_.empty()) {
    std::erase_if(exempt, [&](const std::string& app) { return isWithin(app, ownTop_); });
    exempt.insert(ownTop_);
  }
  fences_.refresh(exempt, findings);
}

}  // namespace weft::arbiter
