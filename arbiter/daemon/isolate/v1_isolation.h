#pragma once

#include "daemon/isolate/isolation.h"
#include "daemon/isolate/root_group.h"
#include "daemon/isolate/top_group.h"

namespace weft::arbiter {

// The Isolation for --machine on cgroup v1, with or without systemd. It moves applications, and the
// root cpuset's processes, below the cpuset /weft.
//
// It reports the cpusets of other owners instead of changing them, because a v1 cpuset cannot
// shrink below its children, and its owner may rely on what it has set.
class V1Isolation final : public Isolation {
 public:
  V1Isolation(const Hierarchy& hierarchy, Journal& journal);

  void addUnmanaged(pid_t pid) override;
  void audit(bool thorough, Findings& findings) override;

 private:
  std::string placeApp(pid_t pid) override;
  void reportOtherOwners(const std::string& parent, Findings& findings) const;

  TopGroup top_;
  RootGroup root_;
};

}  // namespace weft::arbiter
