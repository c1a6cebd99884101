// Finds out whether an inherited seccomp filter, such as systemd's SystemCallFilter=, has room for
// the system calls that hosting adds to a server's own.
#pragma once

#include <string>

namespace weft::host {

// Whether the calling thread is under a seccomp filter.
bool isFiltered();

// The cause and the remedy, as one line, if the filter forbids such a call. Otherwise it is empty.
// A child process tries the calls, because the filter may kill whoever makes one.
std::string obstacleInFilter();

}  // namespace weft::host
