// Keeps the descriptors of event loops from using up a limit that a server means for its clients.
//
// The limit bounds the numbers that the kernel hands out, not those in use. So a descriptor that is
// renumbered to above the soft limit, while that is raised for a moment, no longer counts.
#pragma once

#include <sys/resource.h>

namespace weft::host {

// Turns the next two on. Call before the server has threads. Only for a server that keeps no table
// of such descriptors by number, and that makes them before its clients have used up the limit.
void startLiftingDescriptors();

// The limit on descriptors to set in place of `wanted`: its hard part leaves room, if it can.
rlimit withRoomToLift(rlimit wanted);

// The new number of `fd`, or `fd` itself if it is negative or there is no room. Keeps errno.
int lift(int fd);

}  // namespace weft::host
