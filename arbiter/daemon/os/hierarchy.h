#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "daemon/decide/cpu_math.h"

namespace weft::arbiter {

// A group is named as in /proc/PID/cgroup, "/a/b", except that the root is the empty string.
std::string parentOf(const std::string& group);
bool isWithin(const std::string& group, const std::string& ancestor);

// The cgroup hierarchy that has the cpuset controller, on v1 or v2. It hides the differences
// between the two versions' files. runService() owns it, and only the main thread calls it.
//
// The virtual functions are those in which the kernel does more than a plain folder would; the unit
// tests override them to make a fake tree. Functions that return false leave the cause in errno.
class Hierarchy {
 public:
  // Finds the hierarchy. Throws std::runtime_error if there is none that can be written.
  Hierarchy();
  Hierarchy(const Hierarchy&) = delete;
  Hierarchy& operator=(const Hierarchy&) = delete;
  virtual ~Hierarchy() = default;

  int version() const { return version_; }
  // On v1: whether the mount has other controllers too, which a process leaves with its cpuset.
  bool isMountedWithOthers() const { return isMountedWithOthers_; }
  std::string path(const std::string& group, const std::string& file = "") const;

  // Tells a group from a later one of the same name. 0 if it does not exist.
  std::uint64_t inode(const std::string& group) const;
  std::vector<std::string> children(const std::string& group) const;
  virtual std::optional<std::string> groupOf(pid_t pid) const;

  // Whether systemd has marked the group as one that it leaves to its unit (Delegate=).
  virtual bool isDelegated(const std::string& group) const;

  // The CPUs that the group's tasks can run on now.
  virtual CpuList effectiveCpus(const std::string& group) const;
  // True before Linux 6.2, where any change of a cpuset erases what sched_setaffinity() has set.
  virtual bool erasesAffinities() const;

  // Makes a group that is ready for tasks, or throws std::runtime_error. On v2, the threads of a
  // process can be spread over `threaded` siblings.
  virtual void create(const std::string& group, bool threaded = false) const;
  // The group must be empty. True if it is gone.
  virtual bool remove(const std::string& group) const;

  // On v2, children have cpusets only if their parent says so. On v1 they always do.
  bool childrenHaveCpusets(const std::string& group) const;
  bool giveChildrenCpusets(const std::string& group, bool enable = true) const;

  std::vector<pid_t> threads(const std::string& group) const;
  bool moveThread(pid_t tid, const std::string& group) const;
  bool moveProcess(pid_t pid, const std::string& group) const;

  // Moves the tasks of `from` but for kernel threads. False if one that still lives would not go.
  bool moveAll(const std::string& from, const std::string& to) const;

 protected:
  Hierarchy(std::string mount, int version) : mount_(std::move(mount)), version_(version) {}

  // Writes to one of a group's control files.
  virtual bool write(const std::string& group, const std::string& file,
                     const std::string& text) const;

 private:
  std::vector<pid_t> readIds(const std::string& group, const std::string& file) const;
  const char* threadsFile() const { return version_ == 1 ? "tasks" : "cgroup.threads"; }

  std::string mount_;
  int version_ = 0;
  bool isMountedWithOthers_ = false;
};

}  // namespace weft::arbiter
