#pragma once

#include <map>
#include <set>
#include <string>

#include "daemon/isolate/cpusets.h"
#include "daemon/isolate/findings.h"
#include "daemon/isolate/journal.h"
#include "daemon/os/cpus_file.h"

namespace weft::arbiter {

// Keeps the cgroups of other owners on the unmanaged CPUs, under --machine on cgroup v2. To "fence"
// a group is to narrow its cpuset.cpus. An Isolation owns this, and only the main thread calls it.
//
// The root, and each group on the way down to an application, is "open": it keeps all its CPUs.
// Every other child of an open group is fenced, which confines its whole subtree. So no fewer
// fences would do. They follow the unmanaged CPUs just after each change; see Followers.
class Fences {
 public:
  Fences(Cpusets& cpusets, Journal& journal);

  // Becomes readable when refresh() is due: a group has come or gone, or another writer has changed
  // one.
  int changes() const { return inotify_.get(); }

  // Leaves a way open to each of `exempt` and fences the rest. A value that another writer has
  // given a fenced group is taken as what its owner now wants for it.
  void refresh(const std::set<std::string>& exempt, Findings& findings);

  // Gives a top-level group that has become a partition the list back that its owner set. Otherwise
  // the fence would count as the partition's CPUs.
  void yieldToPartitions();

 private:
  struct Fence {
    CpusFile file;
    // What its owner set, as the journal has it, and the same as a list that is empty for all CPUs.
    std::string ownText;
    CpuList ownCpus;
    // What the file held after the last write that worked.
    std::string lastGood;
    // Nothing may be written before the journal on disk has the owner's list.
    bool isSaved = false;
    bool isPartition = false;

    bool hasForeignList() const { return file.actual().value_or(lastGood) != lastGood; }
  };

  void watch(const std::set<std::string>& groups);
  // Starts to fence the group, or adopts a value that its owner has written. True if that write may
  // have erased the affinities of threads.
  bool track(const std::string& group, Findings& findings);
  void forget(const std::string& group);
  std::string cpusFor(const Fence& fence) const;
  bool apply(Fence& fence);
  bool isPartition(const Fence& fence) const;
  void liftAllBut(const std::set<std::string>& wanted);
  void makeWayForPartitions();

  const Hierarchy& hierarchy_;
  Cpusets& cpusets_;
  Journal& journal_;
  support::FileDescriptor inotify_;
  std::set<int> watches_;
  std::map<std::string, Fence> fences_;
  // The groups that had no list before their fence, and have `unlimited_` since it was lifted.
  std::set<std::string> lifted_;
  // Hierarchy::unlimitedCpus() as of the last refresh().
  CpuList unlimited_;
};

}  // namespace weft::arbiter
