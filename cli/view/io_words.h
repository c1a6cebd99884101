// The words in which a status gives a process's I/O back end.
#pragma once

#include <string>

#include "arbiter/io_choice.h"

namespace weft::cli {

inline std::string backendOf(arbiter::IoChoice choice) {
  return choice == arbiter::IoChoice::kIoUring ? "io_uring" : "epoll";
}

// Why the back end is not io_uring. Empty if it is.
inline std::string reasonFor(arbiter::IoChoice choice) {
  switch (choice) {
    case arbiter::IoChoice::kSwitchedOff:
      return "io_uring is switched off, by its settings or by weft run for its seccomp filter";
    case arbiter::IoChoice::kForbidden:
      return "a seccomp filter or the sysctl kernel.io_uring_disabled forbids io_uring";
    case arbiter::IoChoice::kUnsupported:
      return "its kernel, its sandbox or its build of Weft lacks the io_uring of Linux 6.1";
    case arbiter::IoChoice::kNoResources:
      return "it had no memory or descriptor for an io_uring; raise ulimit -l or ulimit -n";
    case arbiter::IoChoice::kIoUring:
      break;
  }
  return "";
}

}  // namespace weft::cli
