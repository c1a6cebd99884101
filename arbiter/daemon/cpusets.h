// The cpusets that keep the managed and the unmanaged CPUs apart.
//
//   BASE/unmanaged      what `weft batch` starts and, under --machine, the root group's tasks
//   BASE/app-PID/rest   an application's ordinary threads
//   BASE/app-PID/tN     one thread that cores are granted to
//
// BASE is the scope, or "weft" under --machine. Under --machine with systemd on cgroup v2 there is
// no BASE: app-PID is made in the application's own unit, beside "others" for the unit's other
// processes.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>

#include "daemon/cpus_file.h"
#include "daemon/fences.h"
#include "daemon/findings.h"
#include "daemon/journal.h"

namespace weft::arbiter {

// A cpuset of ours. Its role decides which CPUs it has.
struct Cpuset {
  enum class Role {
    kContainer,  // All CPUs, and no tasks of its own.
    kUnmanaged,
    kParked,  // The reserved CPUs, which do not change with each grant.
    kGranted,
  };

  CpusFile file;
  Role role;
};

class Cpusets {
 public:
  // Takes over `scope`, or the machine if that is empty. The journal must have been restored, and
  // is how all this is undone. Throws std::runtime_error, as do the other functions that create.
  Cpusets(const Hierarchy& hierarchy, Journal& journal, const std::string& scope);

  const Hierarchy& hierarchy() const { return hierarchy_; }

  // Follow this with setUnmanaged().
  void setMachine(const CpuList& usable, const CpuList& reserved);
  void setUnmanaged(const CpuList& unmanaged);

  // The login session that `pid` must be taken out of, by startTransientScope(), before addApp().
  // Throws if the process is in a place where it cannot be given cores.
  std::optional<std::string> sessionToLeave(pid_t pid) const;

  // Makes app-PID and moves the process to its `rest`. `origin` is where it was when it said hello.
  // Returns the name of the group.
  std::string addApp(pid_t pid, const std::string& origin);
  // Sends its tasks back. Any Cpuset made below it must have been removed.
  void removeApp(const std::string& group);

  // Confines a process that is not an application.
  void addUnmanaged(pid_t pid);

  // Makes a parked cpuset for one thread.
  Cpuset& addThread(const std::string& group);
  void removeThread(Cpuset& cpuset);
  // For any role but kGranted.
  void assign(Cpuset& cpuset, Cpuset::Role role);
  void dedicate(Cpuset& cpuset, int cpu);

  // Readable when audit() is due; -1 if there is nothing to watch.
  int changes() const { return fences_ ? fences_->changes() : -1; }
  // True while audit() has empty groups to remove.
  bool hasLeftovers() const { return !leftovers_.empty(); }

  // Puts right what other writers have changed. Parked cpusets are many and harmless, so they are
  // looked at only if `thorough`.
  void audit(bool thorough, Findings& findings);

 private:
  const std::string& cpusFor(Cpuset::Role role) const;
  Cpuset& make(const std::string& group, Cpuset::Role role, bool threaded = false);
  void record(const OwnGroup& own);
  const OwnGroup* findRecord(const std::string& group) const;
  std::string homeFor(const std::string& origin) const;
  std::string splitUnitOf(pid_t pid);
  void retire(const std::string& group);
  void dissolveLeftovers();
  void refreshFences(Findings& findings);
  void sweepRoot(Findings& findings);
  void findForeignOverlaps(const std::string& parent, Findings& findings) const;

  const Hierarchy& hierarchy_;
  Journal& journal_;
  const bool wholeMachine_;
  // Empty if applications stay in their systemd units.
  std::string base_;
  std::optional<Fences> fences_;

  // Parents come before their children, the order in which v1 lets them grow.
  std::list<Cpuset> cpusets_;
  // Those with the role kUnmanaged: all that a grant has to rewrite.
  std::vector<Cpuset*> followers_;
  std::set<std::string> apps_;
  std::set<std::string> leftovers_;
  // As of the last audit. A large machine has thousands, too many to look up each time.
  std::unordered_set<pid_t> kernelThreads_;

  CpuList usable_;
  CpuList unmanaged_;
  std::string usableText_;
  std::string reservedText_;
  std::string unmanagedText_;
};

}  // namespace weft::arbiter
