// What the limits that the process was started under leave for a profile to use.
#pragma once

#include <string>

namespace weft::host {

// Raises the hard limit on descriptors to `count` if it is lower and the process has the right to.
// Returns the hard limit that then holds.
long allowDescriptors(long count);

// Whether the stacks of further threads would come out of a limit that the server's data needs too.
bool isAddressSpaceLimited();

// How many more threads RLIMIT_NPROC is certain to allow, whichever user the process becomes.
long threadsLeftByRlimit();

// How many more threads `pids.max` allows, in the process's cgroup and those above it. `root` is
// put before the paths of /proc and /sys.
long threadsLeftByCgroups(const std::string& root = "");

}  // namespace weft::host
