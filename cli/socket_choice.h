// Which arbiter a subcommand talks to.
#pragma once

#include <string>

namespace weft::cli {

// In place of a path: use no arbiter.
inline constexpr const char* kNoSocket = "none";

// --socket, else $WEFT_SOCKET, else the system service's.
std::string chosenSocket();
bool isSocketNamed();

// The same for a subcommand that needs an arbiter. Throws UsageError for kNoSocket.
std::string chosenArbiter();

// The same for a subcommand that can do without an arbiter. If no socket was named and the
// system's does not exist, it prints `consequence` in a notice and returns kNoSocket.
std::string chosenSocketOrNone(const char* consequence);

}  // namespace weft::cli
