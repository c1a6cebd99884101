#pragma once

#include <set>
#include <string>

#include "daemon/isolate/own_groups.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// Gives processes cpusets inside their own cgroups, under --scope on cgroup v2. As with Homes, a
// process keeps its limits and its owner's control. But the home's other processes need not be
// confined here, so they are not moved. The kernel allows that if all the new groups are threaded:
//
//   HOME                  the processes that have not asked for anything
//   HOME/app-PID          an application
//   HOME/unmanaged-NAME   the batch jobs of the scope NAME
//
// So any cgroup can be a home, be it a login session or a service that is not delegated, and
// several arbiters can share one. ScopeIsolation owns this, and only the main thread calls it. The
// functions that add throw std::runtime_error.
class ThreadedHomes {
 public:
  ThreadedHomes(const std::string& scope, Cpusets& cpusets, OwnGroups& groups, Journal& journal);

  // As in Isolation. `origin` is where the process is now, by OwnGroups::originOf().
  std::string addApp(pid_t pid, const std::string& origin);
  void addUnmanaged(pid_t pid, const std::string& origin);

  // Becomes readable when tidy() is due.
  int changes() const { return inotify_.get(); }
  // Removes the groups whose batch jobs have ended, and leaves each home that has no group of the
  // daemon's left as it was before.
  void tidy();

 private:
  std::string homeOf(const std::string& origin) const;
  void enter(const std::string& home);

  const std::string unmanagedName_;
  const Hierarchy& hierarchy_;
  Cpusets& cpusets_;
  OwnGroups& groups_;
  Journal& journal_;
  support::FileDescriptor inotify_;
  std::set<std::string> homes_;
};

}  // namespace weft::arbiter
