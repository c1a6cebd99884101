#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "daemon/decide/clock.h"

namespace weft::arbiter {

// Tells whether a thread leaves enough of its core to be worth lending.
class BusyMeter {
 public:
  // Begins the first period. False (with errno set) if the kernel has no figures for the thread.
  bool start(pid_t pid, pid_t tid, TimePoint now);

  // Ends the period if it is long enough to judge by, and gives the latest verdict.
  bool isBusy(TimePoint now);

 private:
  struct Reading {
    TimePoint time;
    // Running, or waiting to run.
    Duration runnable{};
    // How often it has gone to sleep.
    std::uint64_t sleeps = 0;
  };

  std::optional<Reading> read(TimePoint now) const;

  std::string task_;  // Its folder in /proc.
  Reading last_;
  bool busy_ = false;
};

}  // namespace weft::arbiter
