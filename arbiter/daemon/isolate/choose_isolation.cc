#include "daemon/isolate/choose_isolation.h"

#include "daemon/isolate/scope_isolation.h"
#include "daemon/isolate/systemd_isolation.h"
#include "daemon/isolate/v1_isolation.h"
#include "daemon/isolate/v2_isolation.h"

namespace weft::arbiter {

std::unique_ptr<Isolation> chooseIsolation(const Hierarchy& hierarchy, Journal& journal,
                                           const std::string& scope, bool underSystemd) {
  if (!scope.empty()) return std::make_unique<ScopeIsolation>(hierarchy, journal, scope);
  if (hierarchy.version() == 1) return std::make_unique<V1Isolation>(hierarchy, journal);
  // A daemon in a container cannot see /run/systemd, but it can see where systemd has put itself.
  if (underSystemd || isWithin(hierarchy.groupOf(1).value_or(""), "/init.scope"))
    return std::make_unique<SystemdIsolation>(hierarchy, journal);
  return std::make_unique<V2Isolation>(hierarchy, journal);
}

}  // namespace weft::arbiter
