#pragma once

#include "daemon/isolate/fences.h"
#include "daemon/isolate/isolation.h"
#include "daemon/isolate/root_group.h"
#include "daemon/isolate/top_group.h"

namespace weft::arbiter {

// The Isolation for --machine on cgroup v2 without systemd. It moves applications, and the root
// group's processes, below the cgroup /weft, and fences every other top-level cgroup.
class V2Isolation final : public Isolation {
 public:
  V2Isolation(const Hierarchy& hierarchy, Journal& journal);

  std::string addApp(pid_t pid, const std::string& origin) override;
  void addUnmanaged(pid_t pid) override;
  void audit(bool thorough, Findings& findings) override;
  void setUnmanaged(const CpuList& unmanaged) override;
  int changes() const override { return fences_.changes(); }

 private:
  TopGroup top_;
  Fences fences_;
  RootGroup root_;
};

}  // namespace weft::arbiter
