#include "daemon/isolate/enable_cpusets.h"

#include <unistd.h>

#include <stdexcept>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {

void enableCpusets(const Hierarchy& hierarchy, Journal& journal, Affinities& affinities) {
  if (hierarchy.childrenHaveCpusets("")) return;
  // Only the true root, which has no cgroup.type, may have both processes and controllers.
  if (!hierarchy.threads("").empty() &&
      ::access(hierarchy.path("", "cgroup.type").c_str(), F_OK) == 0) {
    throw std::runtime_error(
        "the root cgroup of this container has processes, so it cannot "
        "have cpusets below it; move them to a child cgroup first");
  }

  journal.state().enabledCpusets = true;
  journal.save();
  const auto kept = affinities.keepIn("");
  if (!hierarchy.giveChildrenCpusets("")) support::throwErrno("cannot enable cpusets");
}

void enableCpusetsAbove(const std::string& group, const Hierarchy& hierarchy, Journal& journal,
                        Affinities& affinities) {
  // Each level costs a save of the journal, and the owner of a cgroup can nest thousands.
  constexpr int kDeepest = 32;
  if (std::ranges::count(group, '/') > kDeepest) {
    throw std::runtime_error("the process's cgroup is more than " + std::to_string(kDeepest) +
                             " levels deep; run it in one that is nearer to the root");
  }
  auto& opened = journal.state().opened;
  for (std::size_t end = 0; (end = group.find('/', end + 1)) != std::string::npos;) {
    const std::string above = group.substr(0, end);
    if (hierarchy.childrenHaveCpusets(above)) continue;
    std::erase_if(opened, [&](const std::string& old) { return hierarchy.inode(old) == 0; });
    opened.insert(above);
    journal.save();
    const auto kept = affinities.keepIn(above);
    if (!hierarchy.giveChildrenCpusets(above)) {
      support::throwErrno("cannot enable cpusets in " + support::printable(above) +
                          "; move that cgroup's own processes to a child of it");
    }
  }
}

void disableUnusedCpusets(const std::string& group, const Hierarchy& hierarchy,
                          Affinities& affinities) {
  if (!hierarchy.childrenHaveCpusets(group)) return;
  const CpuList all = hierarchy.effectiveCpus(group);
  const auto usesItsCpuset = [&](const std::string& child) {
    const auto nodes = support::readFile(hierarchy.path(child, "cpuset.mems")).value_or("");
    return hierarchy.effectiveCpus(child) != all || !support::trim(nodes).empty() ||
           hierarchy.childrenHaveCpusets(child);
  };
  if (std::ranges::any_of(hierarchy.children(group), usesItsCpuset)) return;
  const auto kept = affinities.keepIn(group);
  hierarchy.giveChildrenCpusets(group, false);
}

}  // namespace weft::arbiter
