#pragma once

#include "support/file_descriptor.h"

namespace weft::arbiter {

// Tells the event loop when a CPU goes offline or comes back, from the kernel's device events. A
// container may get no such events, in which case fd() is -1 or stays quiet. The service owns it,
// and only the main thread calls it.
class HotplugEvents {
 public:
  HotplugEvents();
  int fd() const { return fd_.get(); }
  // Takes one event. True if it may have been about a CPU.
  bool takeCpuEvent();

 private:
  support::FileDescriptor fd_;
};

}  // namespace weft::arbiter
