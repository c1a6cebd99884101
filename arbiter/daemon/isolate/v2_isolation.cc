#include "daemon/isolate/v2_isolation.h"

namespace weft::arbiter {

V2Isolation::V2Isolation(const Hierarchy& hierarchy, Journal& journal)
    : Isolation(hierarchy, journal),
      top_("weft", Reach::kMachine, cpusets_, groups_, journal),
      fences_(cpusets_, journal),
      homes_(cpusets_, groups_, fences_, journal, top_.group()),
      root_(cpusets_) {}

std::string V2Isolation::placeApp(pid_t pid) {
  const std::string home = homes_.homeOf(pid);
  return home.empty() || isWithin(home, top_.group()) ? top_.addApp(pid) : homes_.addApp(pid, home);
}

void V2Isolation::removeApp(const std::string& group) {
  if (isWithin(group, top_.group())) return groups_.removeApp(group);
  homes_.removeApp(group);
}

void V2Isolation::addUnmanaged(pid_t pid) {
  // A process in any group but the root is behind a fence already.
  if (homes_.homeOf(pid).empty()) top_.addUnmanaged(pid);
}

void V2Isolation::audit(bool thorough, Findings& findings) {
  groups_.removeLeftovers();
  homes_.audit(findings);
  cpusets_.audit(thorough, findings);
  root_.audit(top_.unmanagedGroup(), findings);
}

}  // namespace weft::arbiter
