#include "daemon/isolate/scope_isolation.h"

#include <stdexcept>

namespace weft::arbiter {

ScopeIsolation::ScopeIsolation(const Hierarchy& hierarchy, Journal& journal,
                               const std::string& name)
    : Isolation(hierarchy, journal), top_(name, Reach::kScope, cpusets_, groups_, journal) {
  if (hierarchy.version() == 2) homes_.emplace(name, cpusets_, groups_, journal);
}

std::optional<std::string> ScopeIsolation::originToStayIn(pid_t pid) const {
  if (!homes_) return std::nullopt;
  const auto present = hierarchy_.groupOf(pid);
  if (!present) throw std::runtime_error(kGroupUnknown);
  if (present->empty() || isWithin(*present, top_.group())) return std::nullopt;
  return groups_.originOf(*present);
}

std::string ScopeIsolation::placeApp(pid_t pid) {
  cpusets_.affinities().adopt(pid);
  const auto origin = originToStayIn(pid);
  return origin ? homes_->addApp(pid, *origin) : top_.addApp(pid);
}

void ScopeIsolation::removeApp(const std::string& group) {
  groups_.removeApp(group);
  if (homes_) homes_->tidy();
}

void ScopeIsolation::addUnmanaged(pid_t pid) {
  cpusets_.affinities().adopt(pid);
  const auto origin = originToStayIn(pid);
  return origin ? homes_->addUnmanaged(pid, *origin) : top_.addUnmanaged(pid);
}

void ScopeIsolation::audit(bool thorough, Findings& findings) {
  groups_.removeLeftovers();
  if (homes_) homes_->tidy();
  cpusets_.audit(thorough, findings);
}

}  // namespace weft::arbiter
