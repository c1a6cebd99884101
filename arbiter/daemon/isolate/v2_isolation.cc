#include "daemon/isolate/v2_isolation.h"

namespace weft::arbiter {

V2Isolation::V2Isolation(const Hierarchy& hierarchy, Journal& journal)
    : Isolation(hierarchy, journal),
      top_("weft", Reach::kMachine, cpusets_, groups_, journal),
      fences_(hierarchy, journal),
      root_(cpusets_) {}

void V2Isolation::setUnmanaged(const CpuList& unmanaged) {
  cpusets_.setUnmanaged(unmanaged);
  fences_.setUnmanaged(unmanaged, without(cpusets_.usable(), unmanaged));
}

std::string V2Isolation::addApp(pid_t pid, const std::string& origin) {
  return top_.addApp(pid, origin);
}

void V2Isolation::addUnmanaged(pid_t pid) {
  // A process in any group but the root is behind a fence already.
  if (hierarchy_.groupOf(pid).value_or("").empty()) top_.addUnmanaged(pid);
}

void V2Isolation::audit(bool thorough, Findings& findings) {
  groups_.removeLeftovers();
  fences_.refresh({top_.group()}, findings);
  cpusets_.audit(thorough, findings);
  root_.audit(top_.unmanagedGroup(), findings);
}

}  // namespace weft::arbiter
