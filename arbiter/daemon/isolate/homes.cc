#include "daemon/isolate/homes.h"

#include <stdexcept>

#include "daemon/isolate/enable_cpusets.h"
#include "daemon/os/log.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {

using support::printable;

std::string Homes::homeOf(pid_t pid) const {
  const auto group = hierarchy_.groupOf(pid);
  if (!group) throw std::runtime_error(kGroupUnknown);
  const std::string origin = groups_.originOf(*group);
  const OwnGroup* const own = groups_.find(origin);
  return own != nullptr && own->splitsOrigin ? own->origin : origin;
}

// A v2 group cannot have both processes and children with cpusets, so the processes move down.
void Homes::split(const std::string& home) {
  const std::string others = home + "/others";
  groups_.keep(others);
  if (groups_.find(others) != nullptr && hierarchy_.childrenHaveCpusets(home) &&
      hierarchy_.inode(others) != 0) {
    return;
  }
  if (groups_.find(others) == nullptr && hierarchy_.inode(others) != 0) {
    throw std::runtime_error(printable(others) + " was not made by the arbiter; rename it");
  }

  enableCpusetsAbove(home, hierarchy_, journal_, cpusets_.affinities());
  groups_.record({others, home, /*splitsOrigin=*/true});
  try {
    hierarchy_.create(others);
    hierarchy_.admitOwnerOf(home, others);
    const auto kept = cpusets_.affinities().keepIn(home);
    // The home's owner may start another process in it between the two steps, such as a probe.
    constexpr int kAttempts = 3;
    for (int attempt = 1;
         !hierarchy_.moveAll(home, others) || !hierarchy_.giveChildrenCpusets(home); ++attempt) {
      if (errno == EBUSY && attempt < kAttempts) continue;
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
    hierarchy_.admitOwnerOf(home, group + "/rest");
    Findings ignored;  // The next audit finds the same.
    refreshFences(ignored);
    if (!without(cpusets_.usable(), hierarchy_.effectiveCpus(group)).empty()) {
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

// An application's ordinary threads keep a lent core while it is emptied. A process that has joined
// them, as a child or through an exec into the container, must not. A move is slow, so such a
// process stays for as long as it does no harm.
void Homes::moveVisitorsOut(const std::string& app) {
  const std::string rest = app + "/rest";
  if (cpusets_.find(rest).extraCpus.empty()) return;
  const pid_t pid = support::parseNumber<pid_t>(app.substr(app.rfind('-') + 1)).value_or(0);
  const std::string others = parentOf(app) + "/others";
  const auto own = threadIdsOf(pid);
  for (const pid_t tid : hierarchy_.threads(rest)) {
    if (std::ranges::count(own, tid) > 0) continue;
    const pid_t visitor = processOf(tid);
    if (visitor == 0 || visitor == pid) continue;
    const auto kept = cpusets_.affinities().keepOf(visitor);
    hierarchy_.moveProcess(visitor, others);
  }
}

void Homes::audit(Findings& findings) {
  refreshFences(findings);
  for (const std::string& app : groups_.apps()) {
    if (ownTop_.empty() || !isWithin(app, ownTop_)) moveVisitorsOut(app);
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
