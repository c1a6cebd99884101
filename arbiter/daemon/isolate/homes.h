#pragma once

#include <optional>
#include <string>

#include "daemon/isolate/fences.h"
#include "daemon/isolate/own_groups.h"

namespace weft::arbiter {

// Gives applications cpusets inside their own cgroups, under --machine on cgroup v2. A process's
// *home* is the cgroup that its owner has put it in. It stays below that, so its limits and its
// accounting hold, and its owner can still freeze and kill it. The home is split:
//
//   HOME/app-PID   the application
//   HOME/others    the home's other processes
//
// The home itself can then hold no process. runc and crun cope with that: they put a process that
// they exec in the cgroup of the container's first thread.
//
// An Isolation owns this, and only the main thread calls it.
class Homes {
 public:
  // `ownTop` is a top-level cgroup of the daemon's that must not be fenced, or empty.
  Homes(Cpusets& cpusets, OwnGroups& groups, Fences& fences, Journal& journal, std::string ownTop)
      : hierarchy_(cpusets.hierarchy()),
        cpusets_(cpusets),
        groups_(groups),
        fences_(fences),
        journal_(journal),
        ownTop_(std::move(ownTop)) {}

  // Throws std::runtime_error if the process's cgroup cannot be found.
  std::string homeOf(pid_t pid) const;

  // As in Isolation. The first throws std::runtime_error, and then has changed nothing that matters
  // to the process.
  std::string addApp(pid_t pid, const std::string& home);
  void removeApp(const std::string& group);

  // Fences every cgroup that branches off the way from the root down to an application, and keeps
  // other processes off the cores that an application has for its ordinary threads.
  void audit(Findings& findings);

 private:
  void split(const std::string& home);
  // Nothing if the cgroups above the application's leave it every usable CPU.
  std::optional<std::string> describeLimit(const std::string& app) const;
  void refreshFences(Findings& findings);
  void moveVisitorsOut(const std::string& app);

  const Hierarchy& hierarchy_;
  Cpusets& cpusets_;
  OwnGroups& groups_;
  Fences& fences_;
  Journal& journal_;
  const std::string ownTop_;
};

}  // namespace weft::arbiter
