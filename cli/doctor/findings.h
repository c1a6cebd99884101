// The checks of `weft doctor`. docs/monitoring.md lists them.
#pragma once

#include <string>
#include <vector>

#include "doctor/machine.h"

namespace weft::cli {

// One line of the report of `weft doctor`.
struct Finding {
  // A failure keeps applications from cores of their own. With a warning they may be slower.
  enum class Level { kOk, kWarning, kFailure };

  std::string topic;
  Level level = Level::kOk;
  // Text from the machine in these two is printable.
  std::string text;
  // Empty only if all is well.
  std::string remedy;
};

using Findings = std::vector<Finding>;

// Collects what one check finds. That check owns it, on the command's one thread.
class Topic {
 public:
  Topic(Findings& findings, std::string name)
      : findings_(findings), name_(std::move(name)), before_(findings.size()) {}

  void warn(std::string text, std::string remedy) {
    findings_.push_back({name_, Finding::Level::kWarning, std::move(text), std::move(remedy)});
  }
  void fail(std::string text, std::string remedy) {
    findings_.push_back({name_, Finding::Level::kFailure, std::move(text), std::move(remedy)});
  }
  // Does nothing after a warning or a failure.
  void otherwise(std::string text) {
    if (findings_.size() == before_) findings_.push_back({.topic = name_, .text = std::move(text)});
  }

 private:
  Findings& findings_;
  std::string name_;
  std::size_t before_;
};

// The kernel, the CPUs, the clock and io_uring.
void checkKernel(const Machine& machine, Findings& findings);
// The hierarchy, delegation, quotas and other owners of cpusets.
void checkCgroups(const Machine& machine, Findings& findings);
// Whether it runs, and this user may reach it.
void checkArbiter(const Machine& machine, Findings& findings);
// Servers that get nothing from Weft, and drop-ins that their units have left behind.
void checkServers(const Machine& machine, Findings& findings);
// Containers that cannot load Weft's library, and a runc that cannot stop those that do.
void checkContainers(const Machine& machine, Findings& findings);

// How a finding names a process. The name and the labels must be printable.
inline std::string describeProcess(const std::string& name, pid_t pid,
                                   const arbiter::PodLabels& labels) {
  std::string text = name + " (pid " + std::to_string(pid) + ")";
  if (labels.pod.empty()) return text;
  return text + " in the pod " + labels.podNamespace + "/" + labels.pod;
}

inline Findings examine(const Machine& machine) {
  Findings findings;
  checkKernel(machine, findings);
  checkCgroups(machine, findings);
  checkArbiter(machine, findings);
  checkServers(machine, findings);
  checkContainers(machine, findings);
  return findings;
}

}  // namespace weft::cli
