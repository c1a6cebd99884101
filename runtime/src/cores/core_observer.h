#pragma once

#include "thread/thread_record.h"

namespace weft::detail {

// Is told what one core does. TraceBuffer implements it, and only the core's kernel thread calls
// it. Turns nest within grants.
class CoreObserver {
 public:
  // While this is false, the core does not report turns, and runs them at full speed.
  virtual bool isOpen() const = 0;

  virtual void beginGrant(int cpu, bool lent) = 0;
  virtual void beginRun(const Thread& thread) = 0;
  virtual void rename(const Thread& thread) = 0;
  // The core may also call these two without the matching beginning.
  virtual void endRun() = 0;
  virtual void endGrant() = 0;

 protected:
  ~CoreObserver() = default;
};

}  // namespace weft::detail
