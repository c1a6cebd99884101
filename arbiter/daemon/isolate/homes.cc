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
  // Undoing the attempt would take their cpusets away.
  const auto isThreaded = [&](const std::string& child) { return hierarchy_.isThreaded(child); };
  if (std::ranges::any_of(hierarchy_.children(home), isThreaded)) {
    throw std::runtime_error(printable(home) +
                             " has threaded cgroups; run the process in a cgroup without those");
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

std::optional<std::string> Homes::describeLimit(const std::string& app) const {
  const CpuList lacking = without(cpusets_.usable(), hierarchy_.effectiveCpus(app));
  // A CPU may just have gone offline, or the application's cgroup may have been removed.
  if (lacking.empty() || common(lacking, hierarchy_.effectiveCpus("")).empty() ||
      hierarchy_.inode(app) == 0) {
    return std::nullopt;
  }
  return printable(parentOf(app)) +
         " may not use every CPU; remove AllowedCPUs= or --cpuset-cpus from it and from the "
         "cgroups above it";
}

std::string Homes::addApp(pid_t pid, const std::string& home) {
  std::string group = home + "/app-" + std::to_string(pid);
  groups_.requireApart(group);
  split(home);
  try {
    groups_.addApp(group, pid, home + "/others");
    hierarchy_.admitOwnerOf(home, group + "/rest");
    Findings ignored;  // The next audit finds the same.
    refreshFences(ignored);
    if (const auto limit = describeLimit(group)) throw std::runtime_error(*limit);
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
  auto own = threadIdsOf(pid);
  std::ranges::sort(own);
  // Grants wait meanwhile, so any further ones are left to the next audit.
  int movesLeft = 8;
  for (const pid_t tid : hierarchy_.threads(rest)) {
    if (std::ranges::binary_search(own, tid)) continue;
    const pid_t visitor = processOf(tid);
    if (visitor == 0 || visitor == pid) continue;
    const auto kept = cpusets_.affinities().keepOf(visitor);
    hierarchy_.moveProcess(visitor, others);
    if (--movesLeft == 0) return;
  }
}

void Homes::audit(Findings& findings) {
  refreshFences(findings);
  for (const std::string& app : groups_.apps()) {
    if (!ownTop_.empty() && isWithin(app, ownTop_)) continue;
    moveVisitorsOut(app);
    // The kernel gives the whole of such a limit to a cpuset that has no CPU in common with it.
    if (auto limit = describeLimit(app)) findings.losses.push_back(std::move(*limit));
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
