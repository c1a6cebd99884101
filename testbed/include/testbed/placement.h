#pragma once

#include <sched.h>

#include "support/cpu_list.h"

namespace weft::testbed {

// SCHED_FIFO priorities. The arbiter gives out 1 to 3, and a server must not delay those who
// measure it. A thread that watches must not delay the load either.
inline constexpr int kObserverPriority = 4;
inline constexpr int kLoadPriority = 5;

// Where a measuring thread runs, and how urgently.
struct Placement {
  // -1 leaves the thread's affinity alone.
  int cpu = -1;
  // A SCHED_FIFO priority, or 0 for ordinary scheduling. Such a thread must stop by itself.
  int realTimePriority = 0;
};

// Applies a placement to the calling thread for its own lifetime, as far as the kernel permits.
// Threads and processes that are started meanwhile inherit it. It lives on the stack of the
// thread that it places.
class ScopedPlacement {
 public:
  explicit ScopedPlacement(const Placement& placement);
  ScopedPlacement(const ScopedPlacement&) = delete;
  ScopedPlacement& operator=(const ScopedPlacement&) = delete;
  ~ScopedPlacement();

  bool isRealTime() const { return realTime_; }

 private:
  support::CpuList previousCpus_;
  int previousPolicy_ = SCHED_OTHER;
  sched_param previousParameters_{};
  bool realTime_ = false;
};

// Whether this process may use the real-time priorities above.
bool mayUseRealTime();

}  // namespace weft::testbed
