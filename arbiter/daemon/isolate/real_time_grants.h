// Strict real-time priority for the threads on lent cores: SCHED_FIFO at its lowest priority.
//
// The kernel would leave a thread that policy for good. So a second process, the guard, takes it
// from all of them when the daemon dies, or has not called reassure() for a second.
#pragma once

#include <sys/types.h>

#include <atomic>

#include "support/file_descriptor.h"

namespace weft::arbiter {

class RealTimeGrants {
 public:
  // Throws std::system_error.
  RealTimeGrants();
  RealTimeGrants(const RealTimeGrants&) = delete;
  RealTimeGrants& operator=(const RealTimeGrants&) = delete;
  ~RealTimeGrants();

  // The thread must be confined to `cpu`. What it forks does not inherit the real-time priority,
  // and a real-time policy of its own is left alone. False (with errno set) if the kernel refuses.
  bool give(int cpu, pid_t pid, pid_t tid);
  // Gives the thread that has real-time priority on `cpu`, if any, its earlier policy back.
  void take(int cpu);

  // Call it several times a second while any thread has real-time priority.
  void reassure();

 private:
  // In memory that is shared with the guard. `tid` is written last, and is 0 in a free entry.
  struct Holder {
    std::atomic<pid_t> pid, tid;
    std::atomic<int> policy;

    void revoke() const;
  };

  [[noreturn]] void guard(int pipe) const;
  bool alertGuard();
  void stopGuard();

  Holder* holders_;  // Indexed by CPU number.
  int given_ = 0;
  pid_t guard_ = -1;
  support::FileDescriptor toGuard_;
};

// For a thread whose earlier policy is not known: makes it ordinary if it seems to have real-time
// priority.
void revokeRealTime(pid_t tid);

}  // namespace weft::arbiter
