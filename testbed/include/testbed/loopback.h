#pragma once

#include "support/file_descriptor.h"

namespace weft::testbed {

// A blocking TCP connection to 127.0.0.1 with Nagle's algorithm off. Throws std::system_error.
support::FileDescriptor connectToLoopback(int port);

// A loopback port that nothing listens on at present.
int findFreePort();

}  // namespace weft::testbed
