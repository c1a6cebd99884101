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
  // The most cores that the configuration allows its user, and that the machine has to grant.
  int usersCores = 0;
  int machinesCores = 0;
};

// Fills in the state and its reason. `status` must have the user, the cores, the request, the
// shortfall and the settings.
void judgeState(const Circumstances& circumstances, AppStatus& status);

}  // namespace weft::arbiter
