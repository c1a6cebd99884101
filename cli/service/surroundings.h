// All that `weft enable` knows of the machine, apart from the unit. A test makes it up.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "service/syscall_filter.h"

namespace weft::cli {

// How a service's program is started, as far as that decides whether a library can be preloaded.
struct Launch {
  std::string path;
  // A name or a number each. Empty for root, and for the user's own group.
  std::string user;
  std::string group;
  bool noNewPrivileges = false;
};

// The installation of Weft, and the machine around a service.
struct Surroundings {
  // These paths contain no symbolic link.
  std::string weft;
  // The host library, and the folders of the shared libraries that it and `weft` need. The files'
  // own names change with their versions.
  std::vector<std::string> libraries;
  // Empty if the service is to use no arbiter.
  std::string socketFolder;

  int cpus = 0;
  bool hasGroup = false;

  std::function<SyscallSets()> syscallSets;
  // The path without symbolic links, as far as it exists.
  std::function<std::string(const std::string& path)> resolve;
  std::function<bool(const std::string& path)> isExecutable;
  // Why the host library cannot be preloaded, as "cause; remedy". Empty if it can.
  std::function<std::string(const Launch& launch)> obstacleToPreloading;
};

// Changes nothing. `socket` is empty if no arbiter is wanted.
Surroundings probeSurroundings(const std::string& socket);

}  // namespace weft::cli
