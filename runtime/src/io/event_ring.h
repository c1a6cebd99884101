#pragma once

#include <memory>

#include "io/io_state.h"

namespace weft::detail {

// The descriptors that are armed on one core, through io_uring. Unlike the Poller it is shared with
// no other core, and finding it empty takes no system call. Abstract, so that only programs that do
// I/O link liburing.
//
// The kernel posts events on the thread that armed them, so only the core's own kernel thread may
// arm(), sleep() and drain(). Any thread may make the other calls.
class EventRing {
 public:
  // Null if the kernel is older than 6.1 or refuses, or Weft was built without liburing.
  static std::unique_ptr<EventRing> create();

  virtual ~EventRing() = default;

  virtual void arm(IoState& state) = 0;
  // The descriptor is disarmed at a later reap(), unless the kernel was busy with it just then.
  virtual void disarm(IoState& state) = 0;

  virtual bool hasEvents() const = 0;
  // Reports some of the edges. Disarms every `shedEvery`th of their descriptors, unless that is 0,
  // so that they move to where their threads run.
  virtual void reap(unsigned shedEvery) = 0;
  // Disarms everything.
  virtual void drain() = 0;

  // Sleeps until there are events, interrupt(), the deadline, or `otherFd` (unless -1) is readable.
  virtual void sleep(Time deadline, int otherFd) = 0;
  virtual void interrupt() = 0;
};

}  // namespace weft::detail
