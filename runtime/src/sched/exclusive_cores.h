#pragma once

#include <optional>

#include "weft/thread.h"

namespace weft::detail {

// Each exclusive thread has a class to itself, its *exclusive class*, from this number up. The
// thread therefore finds its core again after any wait, as other threads find their class's cores.
inline constexpr ThreadClass kFirstExclusiveClass = kThreadClasses;
inline constexpr int kMostExclusiveClasses = 256 - kFirstExclusiveClass;

// Finds cores for exclusive threads. The CoreManager implements it, and any thread may call it.
class ExclusiveCores {
 public:
  // Returns the class for a new exclusive thread and asks for a core for it. Returns nothing if
  // other exclusive threads already claim every core that the process could have.
  virtual std::optional<ThreadClass> reserve() = 0;

  // Whether the class has a core with no thread on it. If its core is busy, this tries to trade it
  // for an empty one.
  virtual bool prepare(ThreadClass exclusiveClass) = 0;

  // Gives the class back, and its core to the policy.
  virtual void release(ThreadClass exclusiveClass) = 0;

 protected:
  ~ExclusiveCores() = default;
};

}  // namespace weft::detail
