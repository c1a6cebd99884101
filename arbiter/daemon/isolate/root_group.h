#pragma once

#include <optional>
#include <string>
#include <unordered_set>

#include "daemon/isolate/cpusets.h"

namespace weft::arbiter {

// Watches the root cgroup under --machine. Its CPUs cannot be narrowed, so a task that stays in it
// can run on a granted core; only kernel threads may. An Isolation owns it, and only the main
// thread calls it.
class RootGroup {
 public:
  explicit RootGroup(Cpusets& cpusets) : cpusets_(cpusets) {}

  // Moves the root's processes to `destination`, if there is one, and reports those that stay.
  void audit(const std::optional<std::string>& destination, Findings& findings);

 private:
  Cpusets& cpusets_;
  // As of the last audit. A large machine has thousands, which is too many to look up each time.
  std::unordered_set<pid_t> kernelThreads_;
};

}  // namespace weft::arbiter
