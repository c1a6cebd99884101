#include "daemon/isolate/scope_isolation.h"

#include "daemon/isolate/affinities.h"

namespace weft::arbiter {

ScopeIsolation::ScopeIsolation(const Hierarchy& hierarchy, Journal& journal,
                               const std::string& name)
    : Isolation(hierarchy, journal), top_(name, Reach::kScope, cpusets_, groups_, journal) {}

std::string ScopeIsolation::addApp(pid_t pid) {
  rememberAffinities(hierarchy_, pid, cpusets_.unmanaged(), journal_.state());
  return top_.addApp(pid);
}

void ScopeIsolation::addUnmanaged(pid_t pid) {
  if (top_.hasUnmanaged(pid)) return;
  rememberAffinities(hierarchy_, pid, cpusets_.usable(), journal_.state());
  top_.addUnmanaged(pid);
}

void ScopeIsolation::audit(bool thorough, Findings& findings) {
  groups_.removeLeftovers();
  cpusets_.audit(thorough, findings);
}

}  // namespace weft::arbiter
