#include "socket_choice.h"

#include <gflags/gflags.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "support/commands.h"
#include "weft/arbiter/client.h"

DEFINE_string(socket, "", "the arbiter's socket (default: $WEFT_SOCKET, else the system's)");

namespace weft::cli {
namespace {

// Empty if there is none.
std::string namedSocket() {
  const char* variable = std::getenv("WEFT_SOCKET");
  return FLAGS_socket.empty() && variable != nullptr ? variable : FLAGS_socket;
}

}  // namespace

std::string chosenSocket() {
  const auto named = namedSocket();
  return named.empty() ? arbiter::kDefaultSocket : named;
}

bool isSocketNamed() { return !namedSocket().empty(); }

std::string chosenArbiter() {
  auto socket = chosenSocket();
  if (socket == kNoSocket) {
    throw support::UsageError(
        "the socket is 'none', and only an arbiter has a status; give --socket=PATH");
  }
  return socket;
}

std::string chosenSocketOrNone(const char* consequence) {
  if (!isSocketNamed() && ::access(arbiter::kDefaultSocket, F_OK) != 0 && errno == ENOENT) {
    std::fprintf(stderr, "weft: no arbiter at %s, so %s\n", arbiter::kDefaultSocket, consequence);
    return kNoSocket;
  }
  return chosenSocket();
}

}  // namespace weft::cli
