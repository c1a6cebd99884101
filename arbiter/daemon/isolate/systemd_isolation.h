#pragma once

#include "daemon/isolate/fences.h"
#include "daemon/isolate/homes.h"
#include "daemon/isolate/isolation.h"
#include "daemon/isolate/root_group.h"

namespace weft::arbiter {

// The Isolation for --machine on cgroup v2 under systemd. Every process stays in its home, so its
// unit's limits and its stop go on working.
class SystemdIsolation final : public Isolation {
 public:
  SystemdIsolation(const Hierarchy& hierarchy, Journal& journal);

  void addUnmanaged(pid_t pid) override;
  void audit(bool thorough, Findings& findings) override;
  void yieldToPartitions() override { fences_.yieldToPartitions(); }
  int changes() const override { return fences_.changes(); }
  void removeApp(const std::string& group) override { homes_.removeApp(group); }

 private:
  std::string placeApp(pid_t pid) override;

  Fences fences_;
  Homes homes_;
  RootGroup root_;
};

}  // namespace weft::arbiter
