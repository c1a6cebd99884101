// What the daemon has changed, saved before each change so that any later run can undo it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/decide/rights.h"
#include "daemon/os/process.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// A cgroup that the daemon made, with all below it.
struct OwnGroup {
  std::string group;
  // Where its tasks go when it is removed.
  std::string origin;
  // The daemon enabled cpusets in `origin`, which can hold no task until that is undone (v2).
  bool splitsOrigin = false;
};

// A cgroup of somebody else's, whose CPUs the daemon restricts.
struct SavedFence {
  std::uint64_t inode = 0;
  std::string cpus;
};

// What sched_setaffinity() had set for a thread. See affinities.h.
struct SavedAffinity {
  TaskId thread;
  std::string cpus;
};

// A client, with the credentials that it registered under. It may have dropped them since.
struct SavedClient {
  TaskId process;
  Credentials credentials;
};

// All that the file holds. docs/protocol.md describes its format.
struct SavedState {
  // The daemon turned the cpuset controller on, in the root group (v2).
  bool enabledCpusets = false;
  // It did the same in these groups of other owners, on the way down to an application.
  std::set<std::string> opened;
  std::vector<OwnGroup> groups;  // In order of creation.
  std::map<std::string, SavedFence> fences;
  std::map<int, std::string> interrupts;
  std::vector<SavedAffinity> affinities;
  std::vector<SavedClient> clients;
};

// Holds the saved state, and the lock that keeps a second daemon out of the same scope. The file is
// in /run, so like the cgroups it outlives the daemon but not a reboot. runService() owns the
// journal, and only the main thread calls it.
class Journal {
 public:
  // `scope` is empty for the machine. Loads what an earlier run left. Throws std::runtime_error.
  explicit Journal(const std::string& scope, const std::string& runFolder = "/run");
  // Removes the directory if nothing is saved.
  ~Journal();

  SavedState& state() { return state_; }

  // Replaces the file in one step. Throws std::system_error.
  void save();
  // Like save(), but only logs a failure. Use it after removing entries, as a stale one is
  // harmless.
  void trySave();

 private:
  std::string directory_;
  std::string file_;
  support::FileDescriptor lock_;
  SavedState state_;
};

}  // namespace weft::arbiter
