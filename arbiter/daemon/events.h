// Signals and CPU hot-plug, as descriptors for the event loop.
#pragma once

#include "support/file_descriptor.h"

namespace weft::arbiter {

// Blocks SIGTERM, SIGINT and SIGHUP for good, so that they wait for next().
class Signals {
 public:
  Signals();
  int fd() const { return fd_.get(); }
  // The number of a pending signal, or 0.
  int next();

 private:
  support::FileDescriptor fd_;
};

// The kernel's device events. A container may get none, in which case fd() is -1 or stays quiet.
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
