#pragma once

#include "support/file_descriptor.h"

namespace weft::arbiter {

// Turns SIGTERM, SIGINT and SIGHUP into a descriptor for the event loop. The signals stay blocked
// for the rest of the process's life. runService() owns it, and only the main thread calls it.
class Signals {
 public:
  Signals();
  int fd() const { return fd_.get(); }
  // The number of a pending signal, or 0.
  int next();

 private:
  support::FileDescriptor fd_;
};

}  // namespace weft::arbiter
