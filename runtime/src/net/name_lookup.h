#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "weft/io.h"

namespace weft::detail {

// The addresses that getaddrinfo() gives for a host name, with port 0. It returns at the deadline
// or the stop, however long getaddrinfo() takes. Any thread may call it, with or without a runtime.
IoResult<std::vector<SocketAddress>> lookUp(const std::string& host, Deadline deadline,
                                            const std::stop_token& stop);

}  // namespace weft::detail
