#pragma once

#include <list>
#include <string>
#include <vector>

#include "daemon/isolate/findings.h"
#include "daemon/os/cpus_file.h"

namespace weft::arbiter {

// A cpuset that the daemon made. Its role decides which CPUs it has.
struct Cpuset {
  enum class Role {
    kContainer,  // Every usable CPU. It holds other cpusets, and no tasks of its own.
    kUnmanaged,  // The unmanaged CPUs, which change with each grant of a dedicated core.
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
  explicit Cpusets(const Hierarchy& hierarchy);

  const Hierarchy& hierarchy() const { return hierarchy_; }
  const CpuList& usable() const { return usable_; }
  const CpuList& unmanaged() const { return unmanaged_; }

  // Follow this with setUnmanaged().
  void setMachine(const CpuList& usable, const CpuList& reserved);
  void setUnmanaged(const CpuList& unmanaged);

  // Makes a cpuset whose children can have cpusets too.
  void makeContainer(const std::string& group, const std::string& defaultChild);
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
  // The cpuset must exist.
  Cpuset& find(const std::string& group);

  // Puts right what other writers have changed. The cpusets on the reserved CPUs are many, and
  // their threads are asleep, so it looks at those only if `thorough`.
  void audit(bool thorough, Findings& findings);

 private:
  const std::string& cpusFor(Cpuset::Role role) const;
  void follow(Cpuset& follower) const;

  const Hierarchy& hierarchy_;
  // Parents come before their children, which is the order in which v1 lets them grow.
  std::list<Cpuset> cpusets_;
  // Those with the role kUnmanaged. They are all that a grant has to rewrite.
  std::vector<Cpuset*> followers_;

  CpuList usable_;
  CpuList unmanaged_;
  std::string usableText_;
  std::string reservedText_;
  std::string unmanagedText_;
};

}  // namespace weft::arbiter
