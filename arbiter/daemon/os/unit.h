// Which systemd unit a process runs in.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace weft::arbiter {

// The process's cgroup in the hierarchy by which systemd keeps track of units. Empty if there is
// none.
std::string systemdGroupOf(pid_t pid);

// The system's service or scope on the path of a cgroup. Whoever owns that unit chooses the names
// below it, so those are left out, except that a user's own service is "user@N.service/NAME". The
// result is printable. It is empty if there is no unit, or only a scope that the arbiter has made.
std::string unitNamedBy(std::string_view group);

}  // namespace weft::arbiter
