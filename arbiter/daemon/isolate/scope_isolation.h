#pragma once

#include "daemon/isolate/isolation.h"
#include "daemon/isolate/top_group.h"

namespace weft::arbiter {

// The Isolation for --scope=NAME, on v1 or v2. It governs only the processes that ask for it, and
// moves them below the cpuset /NAME. All other processes can still run on a granted core.
class ScopeIsolation final : public Isolation {
 public:
  ScopeIsolation(const Hierarchy& hierarchy, Journal& journal, const std::string& name);

  std::string addApp(pid_t pid) override;
  void addUnmanaged(pid_t pid) override;
  void audit(bool thorough, Findings& findings) override;

 private:
  TopGroup top_;
};

}  // namespace weft::arbiter
