// Giving a process from a login session a systemd unit of its own.
#pragma once

#include <sys/types.h>

#include <string>

namespace weft::arbiter {

inline constexpr const char* kSlice = "weft.slice";

// Has systemd move `pid` to a new scope in weft.slice that ends when `session` (a unit) does, and
// waits for that. It can take seconds, so call it on a thread of its own. Throws
// std::runtime_error.
void startTransientScope(pid_t pid, const std::string& session);

}  // namespace weft::arbiter
