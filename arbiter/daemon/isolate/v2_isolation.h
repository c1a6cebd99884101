#pragma once

#include "daemon/isolate/fences.h"
#include "daemon/isolate/homes.h"
#include "daemon/isolate/isolation.h"
#include "daemon/isolate/root_group.h"
#include "daemon/isolate/top_group.h"

namespace weft::arbiter {

// The Isolation for --machine on cgroup v2 without systemd. It moves the root group's processes,
// which have no limits to lose, below the cgroup /weft. All others stay in their homes.
class V2Isolation final : public Isolation {
 public:
  V2Isolation(const Hierarchy& hierarchy, Journal& journal);

  void removeApp(const std::string& group) override;
  void addUnmanaged(pid_t pid) override;
  void audit(bool thorough, Findings& findings) override;
  void yieldToPartitions() override { fences_.yieldToPartitions(); }
  int changes() const override { return fences_.changes(); }

 private:
  std::string placeApp(pid_t pid) override;

  TopGroup top_;
  Fences fences_;
  Homes homes_;
  RootGroup root_;
};

}  // namespace weft::arbiter
