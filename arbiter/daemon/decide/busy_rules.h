// When a real-time thread counts as too busy. docs/arbiter.md states these rules.
#pragma once

#include <span>

namespace weft::arbiter {

// How a thread used the CPU in one period. The shares are of the period's length.
struct Usage {
  double running = 0;
  // Running, or waiting to run.
  double runnable = 0;
  // It wanted the CPU all the time. The shares may be low all the same, because they leave out
  // time that a hypervisor withheld and a wait that has not ended yet.
  bool sleepless = false;
};

// What follows from the way in which a holder uses its core.
struct HolderVerdict {
  // The gaps are too small to be of use to other processes, so a lent core should be emptied.
  bool busy = false;
  // The holder would starve the kernel's threads, so it must be made ordinary at intervals.
  bool needsWindows = false;

  bool operator==(const HolderVerdict&) const = default;
};

HolderVerdict judgeHolder(const Usage& usage, const HolderVerdict& before);

// A protected thread that holds no core, and so shares its CPU with ordinary processes.
struct SharedThread {
  Usage usage;
  // Where it last ran.
  int cpu = 0;
  // Whether it has its priority. SharedThreadLimit::review() changes this.
  bool raised = false;
};

// Decides which shared threads may have their priority in the next period, so that they starve no
// CPU, either alone or together. The guard owns it and calls it once in each period.
class SharedThreadLimit {
 public:
  // False if shared threads that run for `shared` of a CPU in all, beside holders of which the
  // busiest runs for `holder`, are sure to overload no CPU. If they are all raised, the caller may
  // then leave out their `cpu` and `sleepless`, which are slow to read.
  static bool needsDetails(double shared, double holder);

  // `holders` is the running share of the holder of each CPU, by CPU number. `lostTrack` says that
  // a raised thread left during the period, so that what it did is not known.
  void review(std::span<SharedThread> threads, std::span<const double> holders, bool lostTrack);

  // True if the last period gave no cause for concern.
  bool calm() const { return !troubledBefore_; }

 private:
  bool troubledBefore_ = false;
};

}  // namespace weft::arbiter
