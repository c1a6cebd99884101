// Who may change a running server's settings, and how far.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "arbiter/control.h"
#include "daemon/decide/rights.h"

namespace weft::arbiter {

// The server that a change is meant for.
struct ChangeTarget {
  ServerSettings settings;
  // As the arbiter first heard of them.
  ServerSettings original;
  // Who started it, and what the configuration allows that user.
  uid_t starter = 0;
  Rights rights;
  // The users that its processes run as.
  std::set<uid_t> users;
  // If it came through an allocation's socket, that allocation's name. The rights are then its.
  std::string allocation;
};

// The settings after a change that the user `asker` has sent. `askersRights` are nothing if that
// user may have no cores. Throws std::runtime_error with cause and remedy if it is not allowed.
ServerSettings applyChange(const SettingsChange& change, const ChangeTarget& target, uid_t asker,
                           const std::optional<Rights>& askersRights);

}  // namespace weft::arbiter
