// Says whether Weft serves a process, and if not, why.
#pragma once

#include <string>

#include "arbiter/control.h"

namespace weft::arbiter {

// What decides a process's state, besides its cores and its settings.
struct Circumstances {
  bool isRegistered = false;
  bool hasLink = false;
  // From its last report or note, and printable.
  std::string whyUnhosted;
  // The most cores that its user or its allocation may have, and that the machine has to grant.
  int usersCores = 0;
  int machinesCores = 0;
  // It is of an allocation, and its cgroup has a CPU quota.
  bool isThrottled = false;
};

// Fills in the state and its reason. `status` must have the user, the allocation, the cores, the
// request, the shortfall and the settings.
void judgeState(const Circumstances& circumstances, AppStatus& status);

}  // namespace weft::arbiter
