#pragma once

#include "daemon/isolate/fences.h"
#include "daemon/isolate/isolation.h"
#include "daemon/isolate/root_group.h"

namespace weft::arbiter {

// The Isolation for --machine on cgroup v2 under systemd. No process leaves its unit, so the unit's
// limits and its stop go on working. An application's unit, which must be in weft.slice, is split:
//
//   UNIT/app-PID   the application
//   UNIT/others    the unit's other processes
//
// Every cgroup that branches off the way from the root down to an application is fenced.
class SystemdIsolation final : public Isolation {
 public:
  SystemdIsolation(const Hierarchy& hierarchy, Journal& journal);

  std::string addApp(pid_t pid, const std::string& origin) override;
  void addUnmanaged(pid_t pid) override;
  void audit(bool thorough, Findings& findings) override;
  void setUnmanaged(const CpuList& unmanaged) override;
  int changes() const override { return fences_.changes(); }
  std::optional<std::string> sessionToLeave(pid_t pid) const override;
  void removeApp(const std::string& group) override;

 private:
  std::string splitUnitOf(pid_t pid);

  Fences fences_;
  RootGroup root_;
};

}  // namespace weft::arbiter
