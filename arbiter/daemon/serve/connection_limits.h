// How many connections and applications there may be, and who makes way when there are too many.
#pragma once

#include "daemon/serve/connection.h"

namespace weft::arbiter {

// In each of these, `added` is one of `all`, and is silent.

// The silent connection that must be closed now that `added` has come, or null.
Connection* findSurplusSilent(const Connections& all, const Connection& added);
// Throws std::runtime_error if there is no room for `added`.
void requireRoomForConnection(const Connections& all, const Connection& added);

// The application that must be closed before `added` becomes one, or null. Throws
// std::runtime_error if there is no room for another.
Connection* findSurplusApplication(const Connections& all, const Connection& added);

}  // namespace weft::arbiter
