// Finds out whether an inherited seccomp filter, such as systemd's SystemCallFilter=, has room for
// the system calls that hosting adds to a server's own.
#pragma once

#include <string>

namespace weft::host {

// Whether the calling thread is under a seccomp filter.
bool isFiltered();

// What the filter leaves of hosting.
struct FilterFindings {
  // The cause and the remedy, as one line, if the server cannot be hosted. Otherwise it is empty.
  std::string obstacle;
  // False if a call that sends held writes fails.
  bool mayHoldWrites = true;
  // False if the filter kills for io_uring, or allows a ring to be set up but not to be used. If it
  // only makes the setup fail, the runtime finds that out by itself.
  bool mayTryIoUring = true;
};

// A child process tries the calls, because the filter may kill whoever makes one. The kernel logs
// such a death, so those of io_uring are tried only if `wantsIoUring`.
FilterFindings probeFilter(bool wantsIoUring);

}  // namespace weft::host
