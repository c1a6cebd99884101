#pragma once

#include <sched.h>

#include "support/cpu_list.h"

namespace weft::testbed {

// Where a measuring thread runs, and how urgently.
struct Placement {
  // -1 leaves the thread's affinity alone.
  int cpu = -1;
  // A SCHED_FIFO priority, or 0 for ordinary scheduling. Such a thread must stop by itself.
  int realTimePriority = 0;
};

// Applies a placement to the calling thread for its own lifetime, as far as the kernel permits.
// Threads and processes that are started meanwhile inherit it.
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

// Whether this process may use real-time priorities.
bool mayUseRealTime();

}  // namespace weft::testbed
