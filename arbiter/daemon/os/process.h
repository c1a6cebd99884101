// What the kernel says about a process or thread.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/file_descriptor.h"

namespace weft::arbiter {

// Names one process or thread even after its number has been reused.
struct TaskId {
  pid_t id = 0;
  // In clock ticks since boot.
  std::uint64_t startTime = 0;

  bool operator==(const TaskId&) const = default;
};

// Throws std::runtime_error if /proc hides other processes, which would all seem to be gone.
void requireViewOfAllProcesses();

// Nothing for a task that is gone or is a kernel thread.
std::optional<TaskId> identifyTask(pid_t id);

// The real, effective and saved user ids; empty if the process is gone.
std::vector<uid_t> userIdsOf(pid_t pid);

// What the scheduler is doing with a thread.
struct ThreadState {
  // Running, or waiting to run.
  bool runnable = false;
  // Where it last ran.
  int cpu = -1;
  // How often it has gone to sleep.
  std::uint64_t sleeps = 0;
};

// For the thread with this folder in /proc. The defaults if it is gone.
ThreadState readThreadState(const std::string& task);

// The process that a thread belongs to; 0 if it is gone.
pid_t processOf(pid_t tid);

// The threads of a process; none if it is gone.
std::vector<pid_t> threadIdsOf(pid_t pid);

// The parent of a process; 0 if it is gone.
pid_t parentProcessOf(pid_t pid);

// The name of a process, through support::printable(). Nothing if it is gone.
std::optional<std::string> processNameOf(pid_t pid);

// True if the process has a finite RLIMIT_RTTIME. The kernel kills such a process when one of its
// real-time threads runs for that long without sleeping.
bool limitsRealTime(pid_t pid);

// The entries of a directory that are numbers, in the kernel's order.
std::vector<int> numberedEntries(const std::string& directory);

// A client process, held through a pidfd so that a later process with the same number is not taken
// for it. Its connection owns it, and later its Application; a Member has one too. Only the main
// thread calls it. All ids are in the daemon's PID namespace unless said otherwise.
class Process {
 public:
  // `pid` and `uid` are from the credentials of a message. Throws std::runtime_error if the sender
  // has gone. Without `uid`, the process may belong to anybody by now.
  Process(pid_t pid, std::optional<uid_t> uid);

  pid_t pid() const { return id_.id; }
  const TaskId& id() const { return id_; }
  // It has been through support::printable().
  const std::string& name() const { return name_; }
  // Reads the name anew, because exec() changes it.
  void refreshName();
  // Becomes readable when the process ends.
  int pidfd() const { return pidfd_.get(); }

  bool alive() const;
  bool hasThread(pid_t tid) const;

  // The thread of this process that calls itself `ownTid`, in whatever namespace it lives.
  std::optional<pid_t> findThread(pid_t ownTid) const;

 private:
  support::FileDescriptor pidfd_;
  TaskId id_;
  std::string name_;
  bool inOtherNamespace_ = false;
};

}  // namespace weft::arbiter
