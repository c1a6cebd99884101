#pragma once

#include <list>
#include <string>

#include "daemon/isolate/affinities.h"
#include "daemon/isolate/findings.h"
#include "daemon/isolate/followers.h"
#include "daemon/os/cpus_file.h"

namespace weft::arbiter {

// A cpuset that the daemon made. Its role decides which CPUs it has. The first three roles have the
// CPUs of isolcpus= as well, for the threads that are pinned to those.
struct Cpuset {
  enum class Role {
    kContainer,  // Every usable CPU. It holds other cpusets, and no tasks of its own.
    kUnmanaged,  // The unmanaged CPUs, which change with each grant of a dedicated core.
    kBatch,      // The same, but no grant waits for it. A machine may have many of these.
    kReserved,   // The reserved CPUs, which no grant changes. A thread waits for a core here.
    kGranted,    // The one CPU that its thread has been granted.
  };

  CpusFile file;
  Role role;
  // For a container: the group that takes any task found in the container itself.
  std::string defaultChild;
  // For the role kUnmanaged: CPUs that it has besides the unmanaged ones.
  CpuList extraCpus;
};

// Keeps the CPUs of the daemon's own cpusets in step with their roles. It does not decide where in
// the hierarchy they go; the Isolation that owns it does. Only the main thread calls it.
//
// A write that the kernel refuses is not reported at once. The next audit() finds it.
class Cpusets {
 public:
  // Throws std::runtime_error, as do the functions that make a cpuset.
  Cpusets(const Hierarchy& hierarchy, Journal& journal);

  const Hierarchy& hierarchy() const { return hierarchy_; }
  const CpuList& usable() const { return usable_; }
  CpuList grantable() const { return without(usable_, reserved_); }
  const CpuList& unmanaged() const { return unmanaged_; }
  // The usable CPUs that are not unmanaged.
  const CpuList& emptied() const { return emptied_; }
  // What other work may use: the unmanaged CPUs and the isolated ones.
  CpuList unmanagedOrIsolated() const { return together(unmanaged_, isolated_); }
  const std::string& unmanagedText() const { return unmanagedText_; }
  Followers& followers() { return followers_; }
  Affinities& affinities() { return affinities_; }

  // Follow this with setUnmanaged().
  void setMachine(const CpuList& usable, const CpuList& reserved);
  // Most cpusets change only afterwards; see Followers.
  void setUnmanaged(const CpuList& unmanaged);
  // Writes to a cpuset whose threads may have affinities of their own. As CpusFile::set().
  bool rewrite(CpusFile& file, const std::string& cpus);

  // Makes a cpuset whose children can have cpusets too.
  void makeContainer(const std::string& group, const std::string& defaultChild,
                     bool threaded = false);
  // On v2, the threads of one process can be spread over `threaded` siblings.
  Cpuset& make(const std::string& group, Cpuset::Role role, bool threaded = false);
  // Stops managing the cpusets at and below `group`, which the caller is about to remove.
  void forgetWithin(const std::string& group);

  // Makes a cpuset for one thread, on the reserved CPUs.
  Cpuset& addThread(const std::string& group);
  void removeThread(Cpuset& cpuset);

  // For any role but kGranted.
  void assign(Cpuset& cpuset, Cpuset::Role role);
  void dedicate(Cpuset& cpuset, int cpu);
  // Lets a cpuset of the role kUnmanaged keep `cpu` even while that is not unmanaged, or ends that.
  void setExtraCpu(Cpuset& cpuset, int cpu, bool extra);
  void setExtraCpus(Cpuset& cpuset, const CpuList& cpus);
  // The cpuset must exist.
  Cpuset& find(const std::string& group);

  // Puts right what other writers have changed. The cpusets on the reserved CPUs are many, and
  // their threads are asleep, so it looks at those only if `thorough`.
  void audit(bool thorough, Findings& findings);

 private:
  const std::string& cpusFor(Cpuset::Role role) const;
  void follow(Cpuset& follower);
  void setRole(Cpuset& cpuset, Cpuset::Role role);
  CpuList findIsolated(const CpuList& usable) const;

  const Hierarchy& hierarchy_;
  // Parents come before their children, which is the order in which v1 lets them grow.
  std::list<Cpuset> cpusets_;
  Followers followers_;
  Affinities affinities_;

  CpuList usable_;
  CpuList reserved_;
  CpuList isolated_;
  CpuList unmanaged_;
  CpuList emptied_;
  std::string usableText_;
  std::string reservedText_;
  std::string unmanagedText_;
};

}  // namespace weft::arbiter
