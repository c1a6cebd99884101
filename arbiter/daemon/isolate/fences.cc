#include "daemon/isolate/fences.h"

#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/isolate/restore.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

// Each costs a descriptor and a write per grant, and a delegated unit can make groups at will.
constexpr std::size_t kMostFencesPerGroup = 512;

}  // namespace

Fences::Fences(const Hierarchy& hierarchy, Journal& journal)
    : hierarchy_(hierarchy),
      journal_(journal),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      possibleText_(
          support::trim(support::readFile("/sys/devices/system/cpu/possible").value_or(""))) {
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
  watch(open);

  bool unsaved = false;
  for (const std::string& group : wanted) unsaved |= track(group, findings);
  if (unsaved) journal_.save();
  for (auto& [group, fence] : fences_) {
    if (!apply(fence) && !managed_.empty() && hierarchy_.inode(group) != 0) {
      findings.losses.push_back("cannot confine " + support::printable(group));
    }
  }

  // Fences are lifted last, so that a group that becomes open has its children fenced by then.
  auto& saved = journal_.state().fences;
  const auto dropped = std::erase_if(saved, [&](const auto& entry) {
    if (wanted.contains(entry.first)) return false;
    const auto fence = fences_.find(entry.first);
    const bool isChanged =
        fence == fences_.end() || fence->second.file.expected() != entry.second.cpus;
    // This frees a descriptor, which unfence() needs.
    fences_.erase(entry.first);
    if (isChanged) unfence(hierarchy_, entry.first, entry.second);
    return true;
  });
  if (dropped > 0) journal_.trySave();
}

bool Fences::track(const std::string& group, Findings& findings) {
  const auto known = fences_.find(group);
  const auto found = known != fences_.end() ? known->second.file.actual() : std::nullopt;
  if (found && *found == known->second.file.expected()) return false;
  // A write by the daemon that failed has not replaced what the owner set.
  if (found && !known->second.file.written() && *found == known->second.lastGood) return false;
  if (found && !managed_.empty()) {
    findings.repairs.push_back("another writer changed the CPUs of " + support::printable(group));
  }

  fences_.erase(group);
  try {
    CpusFile file(hierarchy_, group);
    const std::string own = file.expected();
    journal_.state().fences[group] = {hierarchy_.inode(group), own};
    fences_.emplace(
        group, Fence{std::move(file), own, support::parseCpuList(own).value_or(CpuList{}), own});
  } catch (const std::exception& error) {
    if (hierarchy_.inode(group) != 0) findings.losses.emplace_back(error.what());
    return false;
  }
  return true;
}

bool Fences::apply(Fence& fence) {
  const auto set = [&](const std::string& cpus) {
    if (!fence.file.set(cpus)) return false;
    fence.lastGood = cpus;
    return true;
  };
  if (!fence.ownText.empty()) {
    if (common(fence.ownCpus, managed_).empty()) return set(fence.ownText);
    return set(support::formatCpuList(confine(fence.ownCpus, unmanaged_)));
  }
  if (!managed_.empty()) return set(unmanagedText_);
  // Many kernels refuse to empty the list again. All CPUs mean the same.
  return fence.file.expected().empty() || set(possibleText_);
}

void Fences::setUnmanaged(const CpuList& unmanaged, const CpuList& managed) {
  unmanaged_ = unmanaged;
  managed_ = managed;
  unmanagedText_ = support::formatCpuList(unmanaged);
  // The next refresh() reports a failure.
  for (auto& [group, fence] : fences_) apply(fence);
}

}  // namespace weft::arbiter
