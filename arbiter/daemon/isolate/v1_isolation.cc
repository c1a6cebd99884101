#include "daemon/isolate/v1_isolation.h"

#include "support/text.h"

namespace weft::arbiter {

V1Isolation::V1Isolation(const Hierarchy& hierarchy, Journal& journal)
    : Isolation(hierarchy, journal),
      top_("weft", Reach::kMachine, cpusets_, groups_, journal),
      root_(cpusets_) {}

std::string V1Isolation::placeApp(pid_t pid) { return top_.addApp(pid); }

void V1Isolation::addUnmanaged(pid_t pid) { top_.addUnmanaged(pid); }

void V1Isolation::audit(bool thorough, Findings& findings) {
  groups_.removeLeftovers();
  cpusets_.audit(thorough, findings);
  root_.audit(top_.unmanagedGroup(), findings);
  reportOtherOwners("", findings);
}

void V1Isolation::reportOtherOwners(const std::string& parent, Findings& findings) const {
  for (const std::string& group : hierarchy_.children(parent)) {
    if (group == top_.group()) continue;
    const CpuList overlap = common(hierarchy_.effectiveCpus(group), cpusets_.emptied());
    if (overlap.empty()) continue;
    if (!hierarchy_.threads(group).empty()) {
      findings.losses.push_back("the tasks of the cpuset " + support::printable(group) +
                                " may use CPU " + support::formatCpuList(overlap) +
                                "; confine it to the reserved CPUs");
    }
    reportOtherOwners(group, findings);
  }
}

}  // namespace weft::arbiter
