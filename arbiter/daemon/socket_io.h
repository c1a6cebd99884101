// The daemon's end of one connection. Nothing here waits for the client.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string_view>

#include "daemon/config.h"
#include "protocol/messages.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// Who connected, as they were at that moment.
struct Peer {
  pid_t pid = 0;
  Credentials credentials;
};

std::optional<Peer> peerOf(int connection);

struct Received {
  enum class Kind { kNothing, kClosed, kPacket };
  Kind kind = Kind::kNothing;
  Decoded decoded;
  // Of the process that sent this packet, which need not be the one that connected.
  ucred sender{};
};

// Taking a packet would close any descriptors on it, which is for closeWithoutWaiting() to do. So
// if there can be such, it must `lookFirst`.
Received receive(int connection, bool lookFirst);

// A client that has no room for the answer does not get it. `pages` are up to two descriptors.
void sendReply(int connection, MessageType type, std::string_view body,
               std::span<const int> pages = {});

// Nothing that a client has left in the connection can hold this up. It uses SIGALRM.
void closeWithoutWaiting(support::FileDescriptor connection);

}  // namespace weft::arbiter
