#pragma once

#include <sys/types.h>

#include "testbed/vocabulary.h"

namespace weft::testbed {

// Counts the CPU time of all threads of a process, from its construction on.
class CpuMeter {
 public:
  // Every call throws if the process has ended.
  explicit CpuMeter(pid_t pid);

  Seconds used() const { return total() - usedBefore_; }
  Seconds elapsed() const { return Clock::now() - start_; }
  double busyPercent(std::size_t cpus = 1) const {
    return 100 * (used() / elapsed()) / static_cast<double>(cpus);
  }

 private:
  Seconds total() const;

  const pid_t pid_;
  const Seconds usedBefore_;
  const Clock::time_point start_ = Clock::now();
};

// Counts the time for which a hypervisor withholds this machine's CPUs, from its construction on.
class StealMeter {
 public:
  StealMeter();

  // As a share of all CPUs' time.
  double percent() const;

 private:
  const Seconds stolenBefore_;
  const Clock::time_point start_ = Clock::now();
};

}  // namespace weft::testbed
