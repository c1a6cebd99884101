#pragma once

#include <string>

#include "support/file_descriptor.h"

namespace weft::testbed {

// A blocking TCP connection to 127.0.0.1 with Nagle's algorithm off. Throws std::system_error.
support::FileDescriptor connectToLoopback(int port);

// Sends `request` on a new connection, and returns all that comes back before the server hangs up.
// Throws after a minute of silence.
std::string askUntilClosed(int port, const std::string& request);

// A loopback port that nothing listens on at present.
int findFreePort();

}  // namespace weft::testbed
