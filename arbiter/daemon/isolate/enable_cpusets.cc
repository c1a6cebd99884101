#include "daemon/isolate/enable_cpusets.h"

#include <unistd.h>

#include <stdexcept>

#include "daemon/isolate/affinities.h"
#include "support/error.h"

namespace weft::arbiter {

void enableCpusets(const Hierarchy& hierarchy, Journal& journal, Reach reach) {
  // Only the true root, which has no cgroup.type, may have both processes and controllers.
  if (!hierarchy.childrenHaveCpusets("") && !hierarchy.threads("").empty() &&
      ::access(hierarchy.path("", "cgroup.type").c_str(), F_OK) == 0) {
    throw std::runtime_error(
        "the root cgroup of this container has processes, so it cannot "
        "have cpusets below it; move them to a child cgroup first");
  }

  SavedState& saved = journal.state();
  saved.enabledCpusets = !hierarchy.childrenHaveCpusets("");
  if (reach == Reach::kMachine || saved.enabledCpusets) {
    rememberAllAffinities(hierarchy, hierarchy.effectiveCpus(""), saved);
  }
  journal.save();
  if (!hierarchy.giveChildrenCpusets("")) support::throwErrno("cannot enable cpusets");
  restoreAffinities(saved);
  // A scope changes nothing else outside itself.
  if (reach == Reach::kScope) saved.affinities.clear();
}

}  // namespace weft::arbiter
