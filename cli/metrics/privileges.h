#pragma once

#include <string>

namespace weft::cli {

// Makes a root process `user` for good, with that user's groups and the group weft-monitor, which
// may read the arbiter's status. Call it while there is one thread. Throws std::runtime_error.
void becomeUser(const std::string& user);

}  // namespace weft::cli
