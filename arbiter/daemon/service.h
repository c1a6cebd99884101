// The daemon from start to stop.
#pragma once

#include <string>

#include "daemon/serve/config.h"

namespace weft::arbiter {

struct ServiceOptions {
  // Empty for the whole machine.
  std::string scope;
  std::string socket;
  // The folder of the allocations, or empty for none.
  std::string allocations;
  // Empty for none. If it is optional, the defaults hold while it does not exist.
  std::string configFile;
  bool configIsOptional = false;
};

// All of these throw std::runtime_error.
Config readConfig(const ServiceOptions& options);

// Serves until SIGTERM or SIGINT. However it ends, it undoes its changes; false if it could not.
bool runService(const ServiceOptions& options);

// Undoes the changes of a daemon that was killed.
bool restoreOnly(const ServiceOptions& options);

}  // namespace weft::arbiter
