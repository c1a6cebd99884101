#pragma once

#include <string>

#include "daemon/isolate/cpusets.h"
#include "daemon/isolate/own_groups.h"

namespace weft::arbiter {

// Keeps other processes off the cores that the broker has emptied. How to do that depends on what
// the daemon governs and on how cgroups are set up, so there is one subclass for each arrangement,
// and chooseIsolation() picks it at the start. The service owns it, and only the main thread calls
// it.
//
// In every arrangement an application gets these cpusets:
//
//   app-PID/rest   its ordinary threads
//   app-PID/tN     one thread that cores are granted to
//
// The constructors and the functions that add throw std::runtime_error. Destroying an Isolation
// undoes nothing: restore() does that, from the journal.
class Isolation {
 public:
  Isolation(const Isolation&) = delete;
  Isolation& operator=(const Isolation&) = delete;
  virtual ~Isolation();

  Cpusets& cpusets() { return cpusets_; }

  // Begins to move all governed work but the holders of cores to these CPUs. The caller must have
  // followers() finish that.
  void setUnmanaged(const CpuList& unmanaged) { cpusets_.setUnmanaged(unmanaged); }
  Followers& followers() { return cpusets_.followers(); }

  // Makes app-PID, moves the process to its `rest`, and returns the name of app-PID. It refuses a
  // process that would lose a limit, or that may not use every CPU that it could be granted.
  std::string addApp(pid_t pid);
  // Sends an application's tasks back. The cpusets of its threads must have been removed.
  virtual void removeApp(const std::string& group) { groups_.removeApp(group); }

  // Where a process that is now in `group` came from.
  std::string originOf(const std::string& group) const { return groups_.originOf(group); }

  // Confines a process that is not an application to the unmanaged CPUs.
  virtual void addUnmanaged(pid_t pid) = 0;

  // Call this before reading the usable CPUs. See Fences::yieldToPartitions().
  virtual void yieldToPartitions() {}
  // Puts right what other writers have changed, and reports what it cannot. See Cpusets::audit().
  virtual void audit(bool thorough, Findings& findings) = 0;
  // A descriptor that becomes readable when audit() is due, or -1 if there is nothing to watch.
  virtual int changes() const { return -1; }
  // True while audit() has groups left to remove.
  bool hasLeftovers() const { return groups_.hasLeftovers(); }

 protected:
  // The journal must have been restored.
  Isolation(const Hierarchy& hierarchy, Journal& journal)
      : hierarchy_(hierarchy),
        journal_(journal),
        cpusets_(hierarchy, journal),
        groups_(cpusets_, journal) {}

  const Hierarchy& hierarchy_;
  Journal& journal_;
  Cpusets cpusets_;
  OwnGroups groups_;

 private:
  // The part of addApp() that depends on the arrangement.
  virtual std::string placeApp(pid_t pid) = 0;
  void requireAffinityFor(pid_t pid, const CpuList& cpus) const;
};

}  // namespace weft::arbiter
