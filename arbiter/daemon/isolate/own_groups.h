#pragma once

#include <set>
#include <string>

#include "daemon/isolate/cpusets.h"
#include "daemon/isolate/journal.h"

namespace weft::arbiter {

// Makes and removes the daemon's own cgroups so that a crash can always be undone: each group is in
// the journal, along with the place that its tasks return to, for as long as it exists. An
// Isolation owns it, and only the main thread calls it. The functions that add throw
// std::runtime_error.
class OwnGroups {
 public:
  OwnGroups(Cpusets& cpusets, Journal& journal) : cpusets_(cpusets), journal_(journal) {}

  // Saves a group in the journal. Call it before making the group.
  void record(const OwnGroup& own);
  // Null if the journal does not list the group.
  const OwnGroup* find(const std::string& group) const;

  // Refuses a new group in a cgroup of somebody else's if it would be within or around one of the
  // daemon's, which that cgroup's owner can arrange. Removing one would then remove both.
  void requireApart(const std::string& group) const;

  // Makes `group` with a child "rest", and moves the process to that child. Its tasks will return
  // to `origin`. After a failure the caller must still call removeApp(). A `threaded` group
  // can stand in a cgroup that has processes of its own (v2).
  void addApp(const std::string& group, pid_t pid, const std::string& origin,
              bool threaded = false);
  void removeApp(const std::string& group);
  const std::set<std::string>& apps() const { return apps_; }

  // Moves a process to one of the daemon's groups, with the affinities that its threads have.
  void moveIn(pid_t pid, const std::string& group);

  // Where a process that is now in `group` came from. The child of an application starts out in its
  // parent's cpusets, so it counts as coming from where its parent did.
  std::string originOf(const std::string& group) const;

  // Sends the group's tasks back and removes it. A group whose tasks are still exiting cannot be
  // removed at once, and becomes a leftover.
  void remove(const std::string& group);
  // The same, if the group is the daemon's, has no task, and is no application's origin.
  void removeIfUnused(const std::string& group);
  void removeLeftovers();
  bool hasLeftovers() const { return !leftovers_.empty(); }
  bool isLeftover(const std::string& group) const { return leftovers_.contains(group); }
  // Calls off the removal of a leftover that is needed again.
  void keep(const std::string& group) { leftovers_.erase(group); }

 private:
  Cpusets& cpusets_;
  Journal& journal_;
  std::set<std::string> apps_;
  std::set<std::string> leftovers_;
};

}  // namespace weft::arbiter
