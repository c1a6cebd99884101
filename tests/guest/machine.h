// The guest, as its operator sees it. Nothing here may run on any other machine.
#pragma once

#include <map>
#include <thread>

#include "rig.h"
#include "weft/arbiter/client.h"

namespace weft::arbiter {

// The guest's CPUs.
inline const CpuList kAll = {0, 1, 2, 3, 4, 5, 6, 7};

// Under emulation, looking as often as eventually() does would slow down what is waited for.
template <typename Condition>
bool comesTrue(Condition condition) {
  return eventually([&] { return condition() || (std::this_thread::sleep_for(50ms), false); }, 90s);
}

struct Outcome {
  int status;
  // Standard output and standard error.
  std::string text;
};

Outcome attempt(const std::string& script);
// Expects the shell script to succeed.
std::string shell(const std::string& script);

bool onCgroupV2();
pid_t mainPidOf(const std::string& unit);

// A thread that is not the kernel's.
struct Task {
  pid_t pid;
  std::string name;
  bool runnable;
  int cpu;
  CpuList allowed;
};
std::map<pid_t, Task> sampleTasks();

// A probe in a transient service.
class Unit : public Probe {
 public:
  // `options` are systemd-run's. With `throughShell`, a login shell is the probe's parent.
  Unit(const std::string& name, const Board::Setup& setup, const std::string& options,
       bool throughShell = false);
  bool starts() const;
};

}  // namespace weft::arbiter
