#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "daemon/decide/clock.h"

namespace weft::arbiter {

// What the scheduler has counted for a thread since it started.
struct ThreadTimes {
  Duration running{};
  // Runnable, while other tasks had its CPU.
  Duration waiting{};
};

// Nothing if the thread is gone, or the kernel keeps no such figures.
std::optional<ThreadTimes> readThreadTimes(pid_t pid, pid_t tid);

// Adds up the time for which a process's threads have waited for a CPU. The sum never falls: a
// thread that ends stays in it with its last reading. A Member owns it, and only the main thread
// calls it.
class RunDelay {
 public:
  // Reads a file for each thread.
  void update(pid_t pid);
  Duration total() const { return total_; }

 private:
  // By thread id.
  std::map<pid_t, Duration> lastReadings_;
  Duration total_{};
};

}  // namespace weft::arbiter
