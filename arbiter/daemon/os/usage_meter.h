#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "daemon/decide/busy_rules.h"
#include "daemon/decide/clock.h"
#include "daemon/os/process.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// Measures how one thread uses the CPU, period by period, from /proc. It keeps a file of the thread
// open, so it never mistakes a later thread with the same number for it. The guard owns one for
// each protected thread, and calls it from its one thread.
class UsageMeter {
 public:
  // False if the kernel keeps no such figures.
  static bool isSupported();

  // Begins the first period.
  UsageMeter(pid_t pid, pid_t tid, TimePoint now);

  bool threadExists() const { return readTimes().has_value(); }

  // Ends the period and begins the next. It costs one system call, unless the machine has
  // nohz_full= CPUs, and leaves Usage::sleepless false. Nothing if the thread has ended.
  std::optional<Usage> measure(TimePoint now);

  // Fills in `sleepless` for the period that measure() has just ended, and returns the CPU on which
  // the thread last ran. This is about ten times as slow as measure().
  int addDetails(Usage& usage);

 private:
  struct Times {
    Duration running{};
    Duration waiting{};
  };

  std::optional<Times> readTimes() const;
  bool ranWithoutTicks();

  std::string task_;  // The thread's folder in /proc.
  support::FileDescriptor schedstat_;
  TimePoint periodBegan_;
  Times times_;
  // The thread's state at the start and at the end of the last period. Each is known only if
  // addDetails() was called at that time.
  std::optional<ThreadState> stateBefore_;
  std::optional<ThreadState> state_;
  // The same at the end of the last period, for ranWithoutTicks().
  ThreadState ticklessState_;
};

}  // namespace weft::arbiter
