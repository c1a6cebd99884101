#pragma once

#include <csignal>

#include "os/kernel_wait.h"

namespace weft::detail {

// What adopted threads remember about the kernel thread of one core. They cannot keep it in that
// thread's thread-local storage, because they bring their own. The core's Dispatcher owns it, and
// only the adopted thread whose turn it is touches it.
struct AdoptionState {
  // The signals that must reach an adopted thread on a core have been unblocked.
  bool takesSignals = false;
  // The alternate signal stack that an adopted thread last installed.
  stack_t signalStack{.ss_flags = SS_DISABLE};
  // A reading of the kernel thread's CPU clock, and when it was taken.
  Nanoseconds cpuTime{};
  Time cpuTimeReadAt;
};

}  // namespace weft::detail
