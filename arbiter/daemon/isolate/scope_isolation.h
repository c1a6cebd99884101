#pragma once

#include <optional>

#include "daemon/isolate/isolation.h"
#include "daemon/isolate/threaded_homes.h"
#include "daemon/isolate/top_group.h"

namespace weft::arbiter {

// The Isolation for --scope=NAME, on v1 or v2. It governs only the processes that ask for it, and
// all others can still run on a granted core. On v2 a process stays within its cgroup. On v1, and
// from the root group, it moves below the cpuset /NAME.
class ScopeIsolation final : public Isolation {
 public:
  ScopeIsolation(const Hierarchy& hierarchy, Journal& journal, const std::string& name);

  void removeApp(const std::string& group) override;
  void addUnmanaged(pid_t pid) override;
  void audit(bool thorough, Findings& findings) override;
  int changes() const override { return homes_ ? homes_->changes() : -1; }

 private:
  std::string placeApp(pid_t pid) override;
  // Where the process came from, if it is to stay within that cgroup.
  std::optional<std::string> originToStayIn(pid_t pid) const;

  TopGroup top_;
  // Only on v2.
  std::optional<ThreadedHomes> homes_;
};

}  // namespace weft::arbiter
