// Strict precedence for the threads on lent cores: SCHED_FIFO at its lowest priority.
//
// The kernel would leave a thread that policy for good. So a second process, the guard, takes it
// from all of them when the daemon dies, or has not called reassure() for a second.
#pragma once

#include <sys/types.h>

#include <atomic>

#include "support/file_descriptor.h"

namespace weft::arbiter {

class Precedence {
 public:
  // Throws std::system_error.
  Precedence();
  Precedence(const Precedence&) = delete;
  Precedence& operator=(const Precedence&) = delete;
  ~Precedence();

  // The thread must be confined to `cpu`. What it forks does not inherit the precedence, and a
  // real-time policy of its own is left alone. False (with errno set) if the kernel refuses.
  bool give(int cpu, pid_t pid, pid_t tid);
  // Gives the thread that has precedence on `cpu`, if any, its earlier policy back.
  void take(int cpu);

  // Call it several times a second while any thread has precedence.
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

// For a thread whose earlier policy is not known: makes it ordinary if it seems to have precedence.
void revokePrecedence(pid_t tid);

}  // namespace weft::arbiter
