#pragma once

#include <sys/socket.h>

namespace weft::host {

// Before a message is sent: the sockets that it passes on with SCM_RIGHTS get a second writer.
// `message` may be null.
void retirePassedSockets(const msghdr* message);

}  // namespace weft::host
