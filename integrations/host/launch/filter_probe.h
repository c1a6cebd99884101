// Finds out whether an inherited seccomp filter, such as systemd's SystemCallFilter=, has room for
// the system calls that hosting adds to a server's own.
#pragma once

#include <string>

namespace weft::host {

// Whether the calling thread is under a seccomp filter.
bool isFiltered();

// How many filters it is under, as text. It is "0" or "some" if /proc does not say.
std::string countFilters();

// What the filter leaves of hosting.
struct FilterFindings {
  // The cause and the remedy, as one line, if the server cannot be hosted. Otherwise it is empty.
  std::string obstacle;
  // False if a call that sends held writes fails.
  bool mayHoldWrites = true;
  // False if the filter kills for the calls that set a thread's policy and time slice, or if they
  // were not tried.
  bool mayTuneScheduler = true;
  // False if the filter kills for io_uring, or allows a ring to be set up but not to be used. If it
  // only makes the setup fail, the runtime finds that out by itself.
  bool mayTryIoUring = true;
};

// The kernel logs each death by a filter, so calls that will not be made are not tried.
struct FilterQuestion {
  // The filter is a container engine's and not systemd's. Those usually allow the scheduler's
  // calls, and have another remedy.
  bool isContainers = false;
  bool wantsIoUring = false;
};

// A child process tries the calls, because the filter may kill whoever makes one. The caller may be
// a running server: the child causes no SIGCHLD, and wait() does not see it.
FilterFindings probeFilter(FilterQuestion question);

}  // namespace weft::host
