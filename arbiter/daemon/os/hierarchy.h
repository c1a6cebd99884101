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

// Why a process is refused for which Hierarchy::groupOf() finds nothing.
inline constexpr const char* kGroupUnknown =
    "the process has ended, or its cgroup is outside the arbiter's cgroup namespace or has too "
    "long a path; run the arbiter on the host";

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
  // `group` and all below it, parents first.
  std::vector<std::string> subtree(const std::string& group) const;
  virtual std::optional<std::string> groupOf(pid_t pid) const;

  // Whether systemd has marked the group as one that it leaves to its unit (Delegate=).
  virtual bool isDelegated(const std::string& group) const;

  // On v2: whether the group has no task at or below it, and whether its type is "threaded".
  bool isEmpty(const std::string& group) const;
  bool isThreaded(const std::string& group) const;

  // The CPUs that the group's tasks can run on now.
  virtual CpuList effectiveCpus(const std::string& group) const;
  // On v1: whether its tasks may use fewer memory nodes than the root's.
  bool bindsMemory(const std::string& group) const;

  // The machine's CPUs: all that it can have, those that are offline, and those of isolcpus=.
  virtual CpuList possibleCpus() const;
  virtual CpuList offlineCpus() const;
  virtual CpuList isolatedCpus() const;
  // Whether the group wants its CPUs for itself alone: as a partition on v2, valid or not, or with
  // cpuset.cpu_exclusive on v1.
  bool claimsItsCpus(const std::string& group) const;
  // The root's CPUs, less those that a top-level group claims.
  CpuList sharedCpus() const;
  // The shared CPUs that are not isolated. The daemon grants no other.
  CpuList usableCpus() const;
  // On v2: the list that does not limit a group, and takes nothing from a partition either.
  CpuList unlimitedCpus() const;
  // On v2: whether `cpus`, as a group's list, names every CPU and could as well be empty.
  bool limitsNothing(const std::string& group, const CpuList& cpus) const;
  // On v2: has the kernel judge a partition again that it found to overlap a sibling's CPUs.
  void retryPartition(const std::string& group) const;

  // As support::getAffinity() and setAffinity(), which work within the thread's cpuset.
  virtual CpuList affinityOf(pid_t tid) const { return support::getAffinity(tid); }
  virtual bool setAffinity(pid_t tid, const CpuList& cpus) const {
    return support::setAffinity(cpus, tid);
  }
  // True before Linux 6.2, where any change of a cpuset erases what sched_setaffinity() has set.
  virtual bool erasesAffinities() const;

  // Makes a group that is ready for tasks, or throws std::runtime_error. On v2, the threads of a
  // process can be spread over `threaded` siblings.
  virtual void create(const std::string& group, bool threaded = false) const;
  // Lets the user to whom `home` is delegated, if any, move processes to `group`, which is below
  // it.
  void admitOwnerOf(const std::string& home, const std::string& group) const;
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
  Hierarchy(std::string mount, int version, bool isMountedWithOthers)
      : mount_(std::move(mount)), version_(version), isMountedWithOthers_(isMountedWithOthers) {}

  // Writes to one of a group's control files.
  virtual bool write(const std::string& group, const std::string& file,
                     const std::string& text) const;

 private:
  void requireOwnNamespace() const;
  CpuList claimedCpus() const;
  std::vector<pid_t> readIds(const std::string& group, const std::string& file) const;
  const char* threadsFile() const { return version_ == 1 ? "tasks" : "cgroup.threads"; }

  std::string mount_;
  int version_ = 0;
  bool isMountedWithOthers_ = false;
};

}  // namespace weft::arbiter
