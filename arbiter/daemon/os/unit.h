// Which systemd unit a process runs in.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace weft::arbiter {

// The process's cgroup in the hierarchy by which systemd keeps track of units. Empty if there is
// none.
std::string systemdGroupOf(pid_t pid);

// The innermost service on the path of a cgroup, or else the innermost scope that the arbiter did
// not make. It is printable, and empty if there is neither.
std::string unitNamedBy(std::string_view group);

}  // namespace weft::arbiter
