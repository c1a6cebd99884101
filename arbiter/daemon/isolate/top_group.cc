#include "daemon/isolate/top_group.h"

#include <stdexcept>

#include "daemon/isolate/enable_cpusets.h"
#include "support/text.h"

namespace weft::arbiter {

TopGroup::TopGroup(const std::string& name, Reach reach, Cpusets& cpusets, OwnGroups& groups,
                   Journal& journal)
    : group_("/" + name),
      unmanagedGroup_(group_ + "/unmanaged"),
      reach_(reach),
      hierarchy_(cpusets.hierarchy()),
      cpusets_(cpusets),
      groups_(groups),
      journal_(journal) {
  if (hierarchy_.inode(group_) != 0 && groups_.find(group_) == nullptr) {
    throw std::runtime_error(hierarchy_.path(group_) +
                             " exists and was not made by this arbiter; " +
                             (reach == Reach::kMachine ? "remove it" : "pick another scope"));
  }
  if (reach == Reach::kMachine) cpusets_.affinities().adoptAll();
  enableCpusets(hierarchy_, journal_, cpusets_.affinities());
  groups_.record({group_, ""});
  cpusets_.makeContainer(group_, unmanagedGroup_);
  groups_.record({unmanagedGroup_, ""});
  cpusets_.make(unmanagedGroup_, Cpuset::Role::kUnmanaged);
}

// While the daemon governs the machine, no process may return to the root group, which has every
// CPU.
std::string TopGroup::placeToReturnTo(const std::string& origin) const {
  const std::string place = groups_.originOf(origin);
  return place.empty() && reach_ == Reach::kMachine ? unmanagedGroup_ : place;
}

// Refuses to take a process out of a cgroup of somebody else's that limits it.
void TopGroup::requireNothingLost(const std::string& origin) const {
  if (origin.empty() || isWithin(origin, group_)) return;
  const std::string place = "the process is in the cgroup " + support::printable(origin);
  if (!without(cpusets_.usable(), hierarchy_.effectiveCpus(origin)).empty()) {
    throw std::runtime_error(place + ", which may not use every CPU; lift that limit");
  }
  if (hierarchy_.bindsMemory(origin)) {
    throw std::runtime_error(place + ", which may not use every memory node; lift that limit");
  }
  if (hierarchy_.isMountedWithOthers()) {
    throw std::runtime_error(place + ", whose other limits it would lose; mount the cpuset " +
                             "controller by itself, or use cgroup v2");
  }
}

std::string TopGroup::addApp(pid_t pid) {
  const std::string origin = hierarchy_.groupOf(pid).value_or("");
  requireNothingLost(origin);
  std::string app = group_ + "/app-" + std::to_string(pid);
  try {
    groups_.addApp(app, pid, placeToReturnTo(origin));
  } catch (...) {
    groups_.removeApp(app);
    throw;
  }
  return app;
}

void TopGroup::addUnmanaged(pid_t pid) {
  const std::string present = hierarchy_.groupOf(pid).value_or("");
  if (present.starts_with(unmanagedGroup_)) return;
  requireNothingLost(present);
  // There is one group for each origin, so that children that the daemon never hears of return to
  // the right place too.
  const std::string origin = placeToReturnTo(present);
  std::string group = origin.starts_with(unmanagedGroup_) ? origin : unmanagedGroup_;
  if (!origin.empty() && group != origin) {
    group.append("-").append(std::to_string(hierarchy_.inode(origin)));
  }
  removeUnusedUnmanagedGroups(/*except=*/group);
  if (groups_.find(group) == nullptr || groups_.isLeftover(group)) {
    groups_.record({group, origin});
    cpusets_.make(group, Cpuset::Role::kBatch);
  }
  groups_.moveIn(pid, group);
}

// Each of these groups costs a write at every grant, so the empty ones should not pile up.
void TopGroup::removeUnusedUnmanagedGroups(const std::string& except) {
  for (const OwnGroup& own : std::vector(journal_.state().groups)) {
    if (own.group.starts_with(unmanagedGroup_ + "-") && own.group != except) {
      groups_.removeIfUnused(own.group);
    }
  }
}

}  // namespace weft::arbiter
