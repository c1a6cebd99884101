#include "daemon/isolate/own_groups.h"

#include <stdexcept>

#include "daemon/isolate/restore.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {

const OwnGroup* OwnGroups::find(const std::string& group) const {
  for (const OwnGroup& own : journal_.state().groups) {
    if (own.group == group) return &own;
  }
  return nullptr;
}

void OwnGroups::record(const OwnGroup& own) {
  leftovers_.erase(own.group);
  auto& groups = journal_.state().groups;
  std::erase_if(groups, [&](const OwnGroup& other) { return other.group == own.group; });
  groups.push_back(own);
  journal_.save();
}

void OwnGroups::requireApart(const std::string& group) const {
  for (const OwnGroup& own : journal_.state().groups) {
    if (own.group != group && (isWithin(group, own.group) || isWithin(own.group, group))) {
      throw std::runtime_error("the process's cgroup is nested with the arbiter's " +
                               support::printable(own.group) + "; run it in another cgroup");
    }
  }
}

void OwnGroups::addApp(const std::string& group, pid_t pid, const std::string& origin,
                       bool threaded) {
  record({group, origin});
  apps_.insert(group);
  const std::string rest = group + "/rest";
  cpusets_.makeContainer(group, rest, threaded);
  cpusets_.make(rest, Cpuset::Role::kUnmanaged, /*threaded=*/true);
  moveIn(pid, rest);
}

void OwnGroups::moveIn(pid_t pid, const std::string& group) {
  const auto kept = cpusets_.affinities().keepOf(pid);
  if (!cpusets_.hierarchy().moveProcess(pid, group)) {
    support::throwErrno("cannot move the process to " + support::printable(group));
  }
}

void OwnGroups::removeApp(const std::string& group) {
  apps_.erase(group);
  remove(group);
}

std::string OwnGroups::originOf(const std::string& group) const {
  for (const std::string& app : apps_) {
    if (isWithin(group, app)) return find(app)->origin;
  }
  return group;
}

void OwnGroups::remove(const std::string& group) {
  {
    const auto kept = cpusets_.affinities().keepIn(group);
    cpusets_.forgetWithin(group);
  }
  if (find(group) != nullptr) leftovers_.insert(group);
  removeLeftovers();
}

void OwnGroups::removeIfUnused(const std::string& group) {
  const auto returnsToIt = [&](const std::string& app) { return find(app)->origin == group; };
  if (find(group) != nullptr && std::ranges::none_of(apps_, returnsToIt) &&
      cpusets_.hierarchy().threads(group).empty()) {
    remove(group);
  }
}

void OwnGroups::removeLeftovers() {
  // A unit's "others" can go only after its app-PID groups, which come first in the set's order.
  bool removedAny = false;
  for (const std::string& group : std::set(leftovers_)) {
    const OwnGroup own = *find(group);
    if (own.splitsOrigin && std::any_of(leftovers_.begin(), leftovers_.end(), [&](auto& other) {
          return other != group && parentOf(other) == own.origin;
        })) {
      continue;
    }
    if (!dissolve(cpusets_.hierarchy(), cpusets_.affinities(), own)) continue;
    leftovers_.erase(group);
    std::erase_if(journal_.state().groups, [&](auto& other) { return other.group == group; });
    removedAny = true;
  }
  if (removedAny) journal_.trySave();
}

}  // namespace weft::arbiter
