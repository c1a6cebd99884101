#pragma once

#include <string>

#include "daemon/isolate/own_groups.h"

namespace weft::arbiter {

// How far the daemon's changes reach.
enum class Reach { kScope, kMachine };

// A top-level cgroup of the daemon's own, which processes are moved into:
//
//   TOP/app-PID       an application
//   TOP/unmanaged     other processes that came from the root group
//   TOP/unmanaged-N   other processes that came from the group with inode N
//
// Each Isolation but the one for systemd owns one. Only the main thread calls it. The constructor
// and the functions that add throw std::runtime_error.
class TopGroup {
 public:
  // Enables cpusets, and makes TOP and TOP/unmanaged.
  TopGroup(const std::string& name, Reach reach, Cpusets& cpusets, OwnGroups& groups,
           Journal& journal);

  const std::string& group() const { return group_; }
  const std::string& unmanagedGroup() const { return unmanagedGroup_; }

  // As in Isolation.
  std::string addApp(pid_t pid);
  void addUnmanaged(pid_t pid);

 private:
  std::string placeToReturnTo(const std::string& origin) const;
  void requireNothingLost(const std::string& origin) const;
  void removeUnusedUnmanagedGroups(const std::string& except);

  const std::string group_;
  const std::string unmanagedGroup_;
  const Reach reach_;
  const Hierarchy& hierarchy_;
  Cpusets& cpusets_;
  OwnGroups& groups_;
  Journal& journal_;
};

}  // namespace weft::arbiter
