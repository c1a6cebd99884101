// Keeps the descriptors of event loops from using up a limit that a server means for its clients.
//
// The limit bounds the numbers that the kernel hands out, not those in use. So a descriptor that is
// renumbered to above the soft limit, while that is raised for a moment, no longer counts.
#pragma once

#include <sys/resource.h>

namespace weft::host {

// Both functions change nothing unless the ServerProfile has `renumbersDescriptors`.

// The limit on descriptors to set in place of `wanted`: its hard part leaves room above the soft
// one, if it can.
rlimit withRoomToRenumber(rlimit wanted);

// The new number of `fd`, or `fd` itself if it is negative or there is no room. Keeps errno.
int renumber(int fd);

}  // namespace weft::host
