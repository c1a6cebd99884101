#include "daemon/cpusets.h"

#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "daemon/affinities.h"
#include "daemon/restore.h"
#include "daemon/transient_scope.h"
#include "support/error.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using Role = Cpuset::Role;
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

Cpusets::Cpusets(const Hierarchy& hierarchy, Journal& journal, const std::string& scope)
    : hierarchy_(hierarchy), journal_(journal), wholeMachine_(scope.empty()) {
  const CpuList usable = hierarchy_.effectiveCpus("");
  if (usable.empty()) throw std::runtime_error("the root cpuset has no CPUs; give it some");
  setMachine(usable, usable);
  setUnmanaged(usable);

  const bool v2 = hierarchy_.version() == 2;
  if (!wholeMachine_ || !v2 || sd_booted() <= 0) base_ = "/" + (wholeMachine_ ? "weft" : scope);
  if (!base_.empty() && hierarchy_.inode(base_) != 0 && findRecord(base_) == nullptr) {
    throw std::runtime_error(hierarchy_.path(base_) + " exists and was not made by this arbiter; " +
                             (wholeMachine_ ? "remove it" : "pick another scope"));
  }
  // Only the true root, which has no cgroup.type, may have both processes and controllers.
  if (!hierarchy_.childrenHaveCpusets("") && !hierarchy_.threads("").empty() &&
      ::access(hierarchy_.path("", "cgroup.type").c_str(), F_OK) == 0) {
    throw std::runtime_error(
        "the root cgroup of this container has processes, so it cannot "
        "have cpusets below it; move them to a child cgroup first");
  }

  SavedState& saved = journal_.state();
  saved.enabledCpusets = !hierarchy_.childrenHaveCpusets("");
  if (wholeMachine_ || saved.enabledCpusets) rememberAllAffinities(usable_, saved);
  journal_.save();
  if (!hierarchy_.giveChildrenCpusets("")) support::throwErrno("cannot enable cpusets");
  restoreAffinities(saved);
  // A scope changes nothing else outside itself.
  if (!wholeMachine_) saved.affinities.clear();
  if (!base_.empty()) {
    record({base_, ""});
    make(base_, Role::kContainer);
    if (!hierarchy_.giveChildrenCpusets(base_)) support::throwErrno("cannot enable cpusets");
    record({base_ + "/unmanaged", ""});
    make(base_ + "/unmanaged", Role::kUnmanaged);
  }
  if (wholeMachine_ && v2) fences_.emplace(hierarchy_, journal_);
}

const std::string& Cpusets::cpusFor(Role role) const {
  WEFT_CHECK(role != Role::kGranted, "only its thread knows a granted cpuset's CPU");
  if (role == Role::kContainer) return usableText_;
  return role == Role::kParked ? reservedText_ : unmanagedText_;
}

void Cpusets::setMachine(const CpuList& usable, const CpuList& reserved) {
  usable_ = usable;
  usableText_ = support::formatCpuList(usable);
  reservedText_ = support::formatCpuList(reserved);
  for (Cpuset& cpuset : cpusets_) {
    if (cpuset.role != Role::kContainer && cpuset.role != Role::kParked) continue;
    cpuset.file.set(cpusFor(cpuset.role));
    cpuset.file.repair();
  }
}

void Cpusets::setUnmanaged(const CpuList& unmanaged) {
  unmanaged_ = unmanaged;
  unmanagedText_ = support::formatCpuList(unmanaged);
  // The next audit reports a failure.
  for (Cpuset* follower : followers_) follower->file.set(unmanagedText_);
  if (fences_) fences_->setUnmanaged(unmanaged, without(usable_, unmanaged));
}

void Cpusets::assign(Cpuset& cpuset, Role role) {
  if (cpuset.role == Role::kUnmanaged) std::erase(followers_, &cpuset);
  if (role == Role::kUnmanaged) followers_.push_back(&cpuset);
  cpuset.role = role;
  cpuset.file.set(cpusFor(role));
}

void Cpusets::dedicate(Cpuset& cpuset, int cpu) {
  if (cpuset.role == Role::kUnmanaged) std::erase(followers_, &cpuset);
  cpuset.role = Role::kGranted;
  cpuset.file.set(std::to_string(cpu));
}

Cpuset& Cpusets::make(const std::string& group, Role role, bool threaded) {
  hierarchy_.create(group, threaded);
  Cpuset& cpuset = cpusets_.emplace_back(Cpuset{CpusFile(hierarchy_, group), Role::kParked});
  assign(cpuset, role);
  return cpuset;
}

const OwnGroup* Cpusets::findRecord(const std::string& group) const {
  for (const OwnGroup& own : journal_.state().groups) {
    if (own.group == group) return &own;
  }
  return nullptr;
}

void Cpusets::record(const OwnGroup& own) {
  leftovers_.erase(own.group);
  auto& groups = journal_.state().groups;
  std::erase_if(groups, [&](const OwnGroup& other) { return other.group == own.group; });
  groups.push_back(own);
  journal_.save();
}

// Where a process that was in `origin` belongs when we are done with it.
std::string Cpusets::homeFor(const std::string& origin) const {
  // The child of an application starts out in its parent's groups.
  for (const std::string& app : apps_) {
    if (isWithin(origin, app)) return findRecord(app)->origin;
  }
  if (origin.empty() && wholeMachine_ && !base_.empty()) return base_ + "/unmanaged";
  return origin;
}

std::optional<std::string> Cpusets::sessionToLeave(pid_t pid) const {
  if (!base_.empty()) return std::nullopt;
  const std::string group = hierarchy_.groupOf(pid).value_or("");
  const std::string unit = unitOf(group);
  if (isWithin(group, std::string("/") + kSlice)) return std::nullopt;
  if (isWithin(group, "/user.slice")) return unit.substr(unit.rfind('/') + 1);
  // Taking it out of its service or container would take it out of their limits and their stop.
  throw std::runtime_error("the process is in " + printable(unit.empty() ? "/" : unit) +
                           "; give its unit Slice=weft.slice and Delegate=cpuset");
}

// A v2 group cannot have both processes and children with cpusets, so the processes move down.
std::string Cpusets::splitUnitOf(pid_t pid) {
  if (sessionToLeave(pid)) throw std::runtime_error("the process was moved out of weft.slice");
  std::string unit = unitOf(hierarchy_.groupOf(pid).value_or(""));
  const std::string others = unit + "/others";
  leftovers_.erase(others);
  if (hierarchy_.childrenHaveCpusets(unit)) return unit;

  for (std::size_t end = 0; (end = unit.find('/', end + 1)) != std::string::npos;) {
    hierarchy_.giveChildrenCpusets(unit.substr(0, end));
  }
  record({others, unit, /*splitsOrigin=*/true});
  try {
    hierarchy_.create(others);
    if (!hierarchy_.moveAll(unit, others) || !hierarchy_.giveChildrenCpusets(unit)) {
      support::throwErrno("cannot make cpusets in " + printable(unit));
    }
  } catch (...) {
    retire(others);
    throw;
  }
  return unit;
}

std::string Cpusets::addApp(pid_t pid, const std::string& origin) {
  if (!wholeMachine_) rememberAffinities(pid, unmanaged_, journal_.state());
  const std::string parent = base_.empty() ? splitUnitOf(pid) : base_;
  std::string group = parent + "/app-" + std::to_string(pid);
  record({group, base_.empty() && origin == parent ? parent + "/others" : homeFor(origin)});
  apps_.insert(group);
  try {
    make(group, Role::kContainer);
    if (!hierarchy_.giveChildrenCpusets(group)) support::throwErrno("cannot enable cpusets");
    make(group + "/rest", Role::kUnmanaged, /*threaded=*/true);
    if (!hierarchy_.moveProcess(pid, group + "/rest")) {
      support::throwErrno("cannot move the process to " + printable(group));
    }
    Findings ignored;  // The next audit finds the same.
    refreshFences(ignored);
    if (base_.empty() && hierarchy_.effectiveCpus(group) != usable_) {
      throw std::runtime_error(printable(parent) +
                               " may not use every CPU; remove AllowedCPUs= from it and its slice");
    }
  } catch (...) {
    removeApp(group);
    throw;
  }
  return group;
}

void Cpusets::removeApp(const std::string& group) {
  apps_.erase(group);
  retire(group);
  const std::string parent = parentOf(group);
  const auto sharesParent = [&](const std::string& app) { return parentOf(app) == parent; };
  if (base_.empty() && std::none_of(apps_.begin(), apps_.end(), sharesParent)) {
    retire(parent + "/others");
  }
}

void Cpusets::retire(const std::string& group) {
  const auto within = [&](const Cpuset& cpuset) { return isWithin(cpuset.file.group(), group); };
  for (Cpuset& cpuset : cpusets_) {
    // In case a task will not leave: it must not be on a core that is granted later.
    if (within(cpuset) && cpuset.role != Role::kContainer) assign(cpuset, Role::kParked);
  }
  cpusets_.remove_if(within);
  if (findRecord(group) != nullptr) leftovers_.insert(group);
  dissolveLeftovers();
}

void Cpusets::dissolveLeftovers() {
  // In the set's order app-PID comes before "others", which has to wait for it.
  bool removedAny = false;
  for (const std::string& group : std::set(leftovers_)) {
    const OwnGroup own = *findRecord(group);
    if (own.splitsOrigin && std::any_of(leftovers_.begin(), leftovers_.end(), [&](auto& other) {
          return other != group && parentOf(other) == own.origin;
        })) {
      continue;
    }
    if (!dissolve(hierarchy_, own)) continue;
    leftovers_.erase(group);
    std::erase_if(journal_.state().groups, [&](auto& other) { return other.group == group; });
    removedAny = true;
  }
  if (!removedAny) return;
  std::erase_if(journal_.state().affinities, [](const SavedAffinity& saved) {
    return identifyTask(saved.thread.id) != saved.thread;
  });
  journal_.trySave();
}

void Cpusets::addUnmanaged(pid_t pid) {
  const std::string origin = hierarchy_.groupOf(pid).value_or("");
  if (fences_ && !origin.empty()) return;
  if (base_.empty()) throw std::runtime_error("the process is in no systemd unit; start it in one");
  if (origin.starts_with(base_ + "/unmanaged")) return;

  // One group for each origin, so that children that we never hear of go back to the right place.
  const std::string home = homeFor(origin);
  std::string group = home.starts_with(base_ + "/unmanaged") ? home : base_ + "/unmanaged";
  if (!home.empty() && group != home) {
    group.append("-").append(std::to_string(hierarchy_.inode(home)));
  }
  for (const OwnGroup& own : std::vector(journal_.state().groups)) {
    const auto cameFromIt = [&](const auto& app) { return findRecord(app)->origin == own.group; };
    if (own.group.starts_with(base_ + "/unmanaged-") && own.group != group &&
        std::none_of(apps_.begin(), apps_.end(), cameFromIt) &&
        hierarchy_.threads(own.group).empty()) {
      retire(own.group);
    }
  }
  if (findRecord(group) == nullptr || leftovers_.contains(group)) {
    record({group, home});
    make(group, Role::kUnmanaged);
  }
  if (!wholeMachine_) rememberAffinities(pid, usable_, journal_.state());
  journal_.save();
  if (!hierarchy_.moveProcess(pid, group)) {
    support::throwErrno("cannot move the process to " + printable(group));
  }
}

Cpuset& Cpusets::addThread(const std::string& group) {
  return make(group, Role::kParked, /*threaded=*/true);
}

void Cpusets::removeThread(Cpuset& cpuset) {
  assign(cpuset, Role::kParked);
  // If its thread is still exiting, the group stays to be used again or to go with its parent.
  hierarchy_.remove(cpuset.file.group());
  cpusets_.remove_if([&](const Cpuset& other) { return &other == &cpuset; });
}

void Cpusets::refreshFences(Findings& findings) {
  if (fences_) fences_->refresh(base_.empty() ? apps_ : std::set{base_}, findings);
}

// A v1 cpuset cannot shrink below its children, and its owner may rely on what it has set. So
// those of others are reported, not changed.
void Cpusets::findForeignOverlaps(const std::string& parent, Findings& findings) const {
  for (const std::string& group : hierarchy_.children(parent)) {
    if (group == base_) continue;
    const CpuList overlap = without(hierarchy_.effectiveCpus(group), unmanaged_);
    if (overlap.empty()) continue;
    if (!hierarchy_.threads(group).empty()) {
      findings.losses.push_back("the tasks of the cpuset " + printable(group) + " may use CPU " +
                                support::formatCpuList(overlap) +
                                "; confine it to the reserved CPUs");
    }
    findForeignOverlaps(group, findings);
  }
}

// The root group cannot be shrunk, so nothing but kernel threads may stay in it.
void Cpusets::sweepRoot(Findings& findings) {
  const auto known = std::exchange(kernelThreads_, {});
  std::optional<pid_t> stray;
  for (const pid_t tid : hierarchy_.threads("")) {
    if (known.contains(tid) || !identifyTask(tid)) {
      kernelThreads_.insert(tid);
    } else {
      stray = tid;
    }
  }
  // Under systemd on v2 there is no group of ours to take them.
  if (!stray || (!base_.empty() && hierarchy_.moveAll("", base_ + "/unmanaged"))) return;
  if (unmanaged_ == usable_) return;
  findings.losses.push_back("task " + std::to_string(*stray) +
                            " is in the root cgroup, which has every CPU; move it to another");
}

void Cpusets::audit(bool thorough, Findings& findings) {
  dissolveLeftovers();
  refreshFences(findings);
  for (Cpuset& cpuset : cpusets_) {
    if (cpuset.role == Role::kParked && !thorough) continue;
    const std::string& group = cpuset.file.group();
    const auto check = cpuset.file.repair();
    if (check == CpusFile::Check::kRepaired) {
      findings.repairs.push_back("another writer changed the CPUs of " + printable(group));
    } else if (check == CpusFile::Check::kBroken && hierarchy_.inode(group) != 0) {
      findings.losses.push_back("cannot set the CPUs of " + printable(group));
    }
    if (cpuset.role != Role::kContainer) continue;
    hierarchy_.giveChildrenCpusets(group);
    // v1 moves a task up here when the last CPU of its cpuset goes offline.
    const std::string refuge = group + (group == base_ ? "/unmanaged" : "/rest");
    for (const pid_t tid : hierarchy_.threads(group)) hierarchy_.moveThread(tid, refuge);
  }

  if (!wholeMachine_) return;
  sweepRoot(findings);
  if (!fences_) findForeignOverlaps("", findings);
}

}  // namespace weft::arbiter
