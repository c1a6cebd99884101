#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/decide/budget.h"
#include "daemon/isolate/journal.h"
#include "daemon/os/hierarchy.h"

namespace weft::arbiter {

// Keeps the affinities of threads while their cpusets change. A thread is *pinned* if somebody has
// given it fewer CPUs than its cpuset has. Other threads stay off the CPUs of isolcpus= only
// because they have inherited such an affinity from the first process.
//
// Before Linux 6.2, any change of a cpuset gives its threads all of its CPUs. There this class
// looks for pinned threads before each change, saves them in the journal, and narrows them again
// after it. A later kernel does that by itself for whatever sched_setaffinity() has set.
//
// Cpusets owns one, and restore() makes another. Only the main thread calls it.
class Affinities {
 public:
  // Hold one of these for as long as a change lasts.
  class [[nodiscard]] Kept {
   public:
    Kept(const Kept&) = delete;
    Kept& operator=(const Kept&) = delete;
    ~Kept();

   private:
    friend class Affinities;
    Kept(const Affinities& owner, const std::vector<pid_t>& threads);

    const Affinities& owner_;
    std::vector<std::pair<pid_t, CpuList>> before_;
  };

  Affinities(const Hierarchy& hierarchy, Journal& journal)
      : hierarchy_(hierarchy), journal_(journal), erased_(hierarchy.erasesAffinities()) {}

  // Call one of these before the daemon first changes anything for all threads, or for a process's.
  void adoptAll();
  void adopt(pid_t pid);

  // For the threads at and below a group, or for those of a process.
  Kept keepIn(const std::string& group);
  Kept keepOf(pid_t pid);
  // Like keepIn(), for the writes that follow each grant. While looking for pinned threads takes
  // over a tenth of the time, it keeps only those that it found earlier.
  Kept keepKnownIn(const std::string& group);

  // Pins threads again after a change that was not the daemon's, such as a CPU going offline.
  void recover();
  // Takes the isolated CPUs from the threads that got them by joining a cpuset at or below `group`.
  void keepOffIsolated(const std::string& group);
  // Forgets the threads that have ended, or that their owners have unpinned.
  void forgetUnpinned();

 private:
  // A thread, and the CPUs of its cpuset.
  struct Placed {
    pid_t tid;
    CpuList cpuset;
  };

  std::vector<Placed> threadsIn(const std::string& group) const;
  std::vector<Placed> threadsOf(pid_t pid) const;
  std::vector<Placed> pinnedThreads() const;
  void adopt(const std::vector<Placed>& threads);
  // Brings the journal up to date, and returns the threads that a change could disturb.
  std::vector<pid_t> note(const std::vector<Placed>& threads);
  bool note(const Placed& thread, const CpuList& affinity);
  void save();
  const SavedAffinity* find(pid_t tid) const;
  CpuList ordinaryIn(const CpuList& cpuset) const;
  void narrow(pid_t tid) const;

  const Hierarchy& hierarchy_;
  Journal& journal_;
  const bool erased_;
  const CpuList isolated_ = hierarchy_.isolatedCpus();
  // What a thread that is not pinned should have.
  const CpuList housekeeping_ = without(hierarchy_.possibleCpus(), isolated_);
  Budget looking_{std::chrono::seconds(1)};
  // What the last look at each group returned.
  std::map<std::string, std::vector<pid_t>> known_;
  // Until then, a pinned thread that has all of its cpuset is taken for the kernel's doing.
  TimePoint recoveringUntil_;
};

}  // namespace weft::arbiter
