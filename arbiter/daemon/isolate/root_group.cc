#include "daemon/isolate/root_group.h"

#include <utility>

#include "daemon/os/process.h"

namespace weft::arbiter {

void RootGroup::audit(const std::optional<std::string>& destination, Findings& findings) {
  const Hierarchy& hierarchy = cpusets_.hierarchy();
  const auto known = std::exchange(kernelThreads_, {});
  std::optional<pid_t> stray;
  for (const pid_t tid : hierarchy.threads("")) {
    if (known.contains(tid) || !identifyTask(tid)) {
      kernelThreads_.insert(tid);
    } else {
      stray = tid;
    }
  }
  if (!stray) return;
  if (destination) {
    const auto kept = cpusets_.affinities().keepIn("");
    if (hierarchy.moveAll("", *destination)) return;
  }
  if (cpusets_.emptied().empty()) return;
  findings.losses.push_back("task " + std::to_string(*stray) +
                            " is in the root cgroup, which has every CPU; move it to another");
}

}  // namespace weft::arbiter
