// Finds the application that an operator means by a pid, a unit, a pod or a process name.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>

#include "arbiter/control.h"

namespace weft::arbiter {

// One process by which an application can be named. The texts are printable.
struct Candidate {
  // As in AppStatus.
  std::uint64_t group = 0;
  pid_t pid = 0;
  std::string name;
  std::string unit;
  PodLabels labels;
};

// A candidate that `app` names. Throws std::runtime_error, with a list of applications to choose
// from, if it names none or those of several groups.
const Candidate& findNamed(const std::string& app, std::span<const Candidate> candidates);

}  // namespace weft::arbiter
