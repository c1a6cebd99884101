// Meters for where the CPUs' time goes: to a process, to anything at all, or to the hypervisor.
#pragma once

#include <sys/types.h>

#include <map>

#include "testbed/vocabulary.h"

namespace weft::testbed {

// Counts the CPU time of all threads of a process, from its construction on. Whoever measures keeps
// one on the stack, and any thread may read it.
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

// The CPU time that each thread of a process has used so far, by thread id. The kernel brings a
// running thread's time up to date only at each tick, so read this while the process is idle.
std::map<pid_t, Seconds> cpuTimeByThread(pid_t pid);

// The time for which a hypervisor withheld this machine's CPUs during some span.
struct Steal {
  // Above this share of the CPUs' time, steal sets the p99 of any server.
  static constexpr double kTolerablePercent = 0.5;

  // Both are summed over the CPUs.
  Seconds stolen{};
  Seconds available{};
  // The step in which /proc/stat counts.
  Seconds tick = std::chrono::milliseconds(10);

  double percent() const { return 100 * (stolen / available); }

  // Whether so much was stolen that tail latencies say nothing about the server. A single tick
  // never counts: in a short span it is a large share, yet a microsecond can advance the counter.
  bool spoilsTail() const { return percent() > kTolerablePercent && stolen > 1.5 * tick; }
};

// Counts steal from its construction on. Whoever measures keeps one on the stack, and any thread
// may read it.
class StealMeter {
 public:
  StealMeter();

  Steal read() const;

 private:
  const Seconds stolenBefore_;
  const Clock::time_point start_ = Clock::now();
};

// Sleeps for `duration`, and returns how many CPUs all processes together kept busy meanwhile.
double measureBusyCpus(Clock::duration duration);

}  // namespace weft::testbed
