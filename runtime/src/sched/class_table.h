#pragma once

#include <algorithm>
#include <deque>

#include "weft/core_policy.h"

namespace weft::detail {

// Each exclusive thread has a class to itself, its *seat*, from this one up. So the thread finds
// its core again after any wait, as others find their class's cores.
inline constexpr ThreadClass kFirstSeat = kThreadClasses;
inline constexpr int kMostSeats = 256 - kFirstSeat;

// The cores of every class: the policy's, the background class and the seats.
class ClassTable {
 public:
  ClassTable(CorePolicy& policy, int maxCores) : policy_(policy) {
    background_.add(kBackgroundCore);
    for (int seat = 0; seat < std::min(maxCores, kMostSeats); ++seat) seats_.emplace_back(1);
  }

  const CoreList& coresOf(ThreadClass threadClass) {
    if (threadClass < kPolicyClasses) [[likely]] {
      return policy_.getCores(threadClass);
    }
    return threadClass == kBackgroundClass ? background_ : seat(threadClass);
  }

  const CoreList& backgroundCores() const { return background_; }
  int seatCount() const { return static_cast<int>(seats_.size()); }
  CoreList& seat(ThreadClass threadClass) { return seats_[threadClass - kFirstSeat]; }

 private:
  CorePolicy& policy_;
  CoreList background_{1};
  std::deque<CoreList> seats_;
};

}  // namespace weft::detail
