#pragma once

#include <algorithm>
#include <deque>

#include "sched/exclusive_cores.h"
#include "weft/core_policy.h"

namespace weft::detail {

// Says on which cores the threads of a class run, for the policy's classes, the background class
// and the exclusive classes. The Placer owns it, and any thread may read it. The CoreManager
// changes the lists of the exclusive classes.
class ClassTable {
 public:
  ClassTable(CorePolicy& policy, int maxCores) : policy_(policy) {
    background_.add(kBackgroundCore);
    for (int made = 0; made < std::min(maxCores, kMostExclusiveClasses); ++made) {
      exclusive_.emplace_back(1);
    }
  }

  const CoreList& coresOf(ThreadClass threadClass) {
    if (threadClass < kPolicyClasses) [[likely]] {
      return policy_.getCores(threadClass);
    }
    return threadClass == kBackgroundClass ? background_ : exclusiveCore(threadClass);
  }

  const CoreList& backgroundCores() const { return background_; }

  int exclusiveClasses() const { return static_cast<int>(exclusive_.size()); }
  // The list has one core or none.
  CoreList& exclusiveCore(ThreadClass threadClass) {
    return exclusive_[threadClass - kFirstExclusiveClass];
  }

 private:
  CorePolicy& policy_;
  CoreList background_{1};
  std::deque<CoreList> exclusive_;
};

}  // namespace weft::detail
