#include "daemon/isolate/fences.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <utility>

#include "daemon/isolate/restore.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

// Each costs a descriptor and a write per grant, and a delegated unit can make groups at will.
constexpr std::size_t kMostFencesPerGroup = 512;

}  // namespace

Fences::Fences(Cpusets& cpusets, Journal& journal)
    : hierarchy_(cpusets.hierarchy()),
      cpusets_(cpusets),
      journal_(journal),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      unlimited_(hierarchy_.unlimitedCpus()) {
  if (!inotify_) support::throwErrno("cannot watch cgroups; raise fs.inotify.max_user_instances");
}

void Fences::watch(const std::set<std::string>& groups) {
  // The daemon keeps its own files open, so only other writers cause IN_CLOSE_WRITE.
  constexpr std::uint32_t kEvents = IN_CREATE | IN_DELETE | IN_CLOSE_WRITE;
  std::set<int> watches;
  for (const std::string& group : groups) {
    watches.insert(::inotify_add_watch(inotify_.get(), hierarchy_.path(group).c_str(), kEvents));
  }
  for (const int old : watches_) {
    if (!watches.contains(old)) ::inotify_rm_watch(inotify_.get(), old);
  }
  watches_ = std::move(watches);
}

void Fences::refresh(const std::set<std::string>& exempt, Findings& findings) {
  for (char events[4096]; ::read(inotify_.get(), events, sizeof events) > 0;) continue;

  std::set<std::string> open{""};
  for (std::string group : exempt) {
    while (!(group = parentOf(group)).empty()) open.insert(group);
  }
  std::set<std::string> wanted;
  for (const std::string& group : open) {
    // Watch before listing, so that no new child falls between the two.
    watches_.insert(::inotify_add_watch(inotify_.get(), hierarchy_.path(group).c_str(),
                                        IN_CREATE | IN_MASK_ADD));
    hierarchy_.giveChildrenCpusets(group);
    errno = 0;
    auto children = hierarchy_.children(group);
    // Going on would lift the fences of all its children.
    if (children.empty() && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
      support::throwErrno("cannot list the cgroups in " +
                          support::printable(hierarchy_.path(group)));
    }
    std::erase_if(children, [&](auto& child) { return open.count(child) + exempt.count(child); });
    if (children.size() > kMostFencesPerGroup) {
      children.resize(kMostFencesPerGroup);
      findings.losses.push_back(support::printable(hierarchy_.path(group)) +
                                " has too many children to confine; put them in a slice");
    }
    wanted.insert(children.begin(), children.end());
  }
  open.insert(wanted.begin(), wanted.end());
  // A container runtime puts the processes that it execs here.
  for (const std::string& group : exempt) open.insert(group + "/rest");
  watch(open);

  bool mayHaveErasedAffinities = false;
  for (const std::string& group : wanted) mayHaveErasedAffinities |= track(group, findings);
  if (mayHaveErasedAffinities) cpusets_.affinities().recover();
  if (!std::ranges::all_of(fences_, [](const auto& entry) { return entry.second.isSaved; })) {
    journal_.save();
  }
  // The followers see to the others.
  for (auto& [group, fence] : fences_) {
    if (std::exchange(fence.isSaved, true) && fence.file.written()) continue;
    if (!apply(fence) && !cpusets_.emptied().empty() && hierarchy_.inode(group) != 0) {
      findings.losses.push_back("cannot confine " + support::printable(group));
    }
  }
  makeWayForPartitions();
  // This comes last, so that a group that becomes open has its children fenced by then.
  liftAllBut(wanted);
}

void Fences::liftAllBut(const std::set<std::string>& wanted) {
  const auto dropped = std::erase_if(journal_.state().fences, [&](const auto& entry) {
    const auto& [group, saved] = entry;
    if (wanted.contains(group)) return false;
    const auto fence = fences_.find(group);
    const bool isChanged = fence == fences_.end() || (fence->second.file.expected() != saved.cpus &&
                                                      !fence->second.hasForeignList());
    // This frees a descriptor, which unfence() needs.
    forget(group);
    if (isChanged && unfence(hierarchy_, cpusets_.affinities(), group, saved, unlimited_)) {
      lifted_.insert(group);
    }
    return true;
  });
  if (dropped == 0) return;
  std::erase_if(lifted_, [&](const std::string& group) { return hierarchy_.inode(group) == 0; });
  journal_.trySave();
}

bool Fences::track(const std::string& group, Findings& findings) {
  const auto known = fences_.find(group);
  const auto found = known != fences_.end() ? known->second.file.actual() : std::nullopt;
  if (found && *found == known->second.file.expected()) return false;
  // A write by the daemon that failed has not replaced what the owner set.
  if (found && !known->second.file.written() && *found == known->second.lastGood) return false;
  // systemd blanks the list of each empty slice now and then, which does no harm.
  const bool disturbedTasks = known != fences_.end() && !hierarchy_.isEmpty(group);
  if (disturbedTasks && found && !cpusets_.emptied().empty()) {
    findings.repairs.push_back("another writer changed the CPUs of " + support::printable(group));
  }

  forget(group);
  try {
    CpusFile file(hierarchy_, group);
    const std::string present = file.expected();
    const bool isLifted = lifted_.erase(group) > 0 && present == support::formatCpuList(unlimited_);
    const std::string own = isLifted ? "" : present;
    journal_.state().fences[group] = {hierarchy_.inode(group), own};
    CpuList ownCpus = support::parseCpuList(own).value_or(CpuList{});
    // That is what an earlier daemon's unfence() leaves.
    if (hierarchy_.limitsNothing(group, ownCpus)) ownCpus.clear();
    Fence& fence =
        fences_.emplace(group, Fence{std::move(file), own, ownCpus, present}).first->second;
    fence.isPartition = isPartition(fence);
    // The next refresh() reports a failure.
    cpusets_.followers().add(fence.file, Followers::Timing::kAfterGrant, [this, &fence] {
      if (fence.isSaved) apply(fence);
    });
  } catch (const std::exception& error) {
    if (hierarchy_.inode(group) != 0) findings.losses.emplace_back(error.what());
  }
  return disturbedTasks;
}

void Fences::forget(const std::string& group) {
  const auto fence = fences_.find(group);
  if (fence == fences_.end()) return;
  cpusets_.followers().remove(fence->second.file);
  fences_.erase(fence);
}

std::string Fences::cpusFor(const Fence& fence) const {
  const CpuList& emptied = cpusets_.emptied();
  if (fence.ownCpus.empty()) {
    if (!emptied.empty()) return cpusets_.unmanagedText();
    // Many kernels refuse to empty the list again.
    return fence.file.expected().empty() ? "" : support::formatCpuList(unlimited_);
  }
  if (emptied.empty() || fence.isPartition) return fence.ownText;
  const CpuList left = without(fence.ownCpus, emptied);
  if (!common(left, cpusets_.unmanagedOrIsolated()).empty()) return support::formatCpuList(left);
  // The kernel ignores a list whose CPUs are all offline or in the partitions of other groups.
  if (left == fence.ownCpus && hierarchy_.claimsItsCpus(fence.file.group())) return fence.ownText;
  return support::formatCpuList(cpusets_.unmanaged());
}

bool Fences::apply(Fence& fence) {
  std::string cpus = cpusFor(fence);
  if (fence.file.written() && cpus == fence.file.expected()) return true;
  // Its owner has just written to it, so a refresh() is due, which adopts that list.
  if (fence.hasForeignList()) return true;
  if (!cpusets_.rewrite(fence.file, cpus)) return false;
  fence.lastGood = std::move(cpus);
  return true;
}

bool Fences::isPartition(const Fence& fence) const {
  const std::string& group = fence.file.group();
  // A partition that would leave the root nothing can never be valid.
  return parentOf(group).empty() && !without(cpusets_.usable(), fence.ownCpus).empty() &&
         hierarchy_.claimsItsCpus(group);
}

void Fences::yieldToPartitions() {
  for (auto& [group, fence] : fences_) {
    const bool was = std::exchange(fence.isPartition, isPartition(fence));
    if (fence.isSaved && fence.isPartition != was) apply(fence);
  }
}

// The kernel makes a new partition invalid if a sibling lists one of its CPUs, as a fence does.
void Fences::makeWayForPartitions() {
  const CpuList unlimited = hierarchy_.unlimitedCpus();
  if (unlimited == unlimited_) return;
  const std::string before = support::formatCpuList(std::exchange(unlimited_, unlimited));
  for (const std::string& group : lifted_) {
    const std::string file = hierarchy_.path(group, "cpuset.cpus");
    if (support::readFile(file) != before + '\n') continue;
    const auto kept = cpusets_.affinities().keepIn(group);
    support::writeFile(file, support::formatCpuList(unlimited) + '\n');
  }
  cpusets_.followers().fallBehind();
  cpusets_.followers().catchUp();
  for (const std::string& group : hierarchy_.children("")) hierarchy_.retryPartition(group);
}

}  // namespace weft::arbiter
