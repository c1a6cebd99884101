#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

namespace weft::cli {

using GroupFinder = std::function<std::optional<gid_t>(const char* name)>;

// The group that may read the arbiter's status with the fewest other rights: weft-monitor, or weft
// on a machine that was set up without that one. Nothing if neither exists.
std::optional<gid_t> groupForMonitoring(const GroupFinder& findGroup);

// Makes a root process `user` for good, with that user's groups and the one above. Call it while
// there is one thread. Throws std::runtime_error.
void becomeUser(const std::string& user);

}  // namespace weft::cli
