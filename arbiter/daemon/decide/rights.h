// Who a client is, and what the configuration lets it have.
#pragma once

#include <sys/types.h>

#include <limits>
#include <vector>

namespace weft::arbiter {

// Who made a connection, according to the kernel.
struct Credentials {
  uid_t uid = 0;
  // Primary and supplementary.
  std::vector<gid_t> groups;
};

// What a user may ask for.
struct Rights {
  // A request for a better (lower) priority is served at this one.
  int bestPriority = 0;
  // Over all of the user's processes.
  int maxCores = std::numeric_limits<int>::max();

  bool operator==(const Rights&) const = default;
};

}  // namespace weft::arbiter
