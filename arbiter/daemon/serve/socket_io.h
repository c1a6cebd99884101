// The daemon's end of one connection. Nothing here waits for the client.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string_view>

#include "control/hosting_packets.h"
#include "daemon/decide/rights.h"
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
  // A packet has one of these two, or else `decoded` says why not.
  Decoded decoded;
  std::optional<HostingMessage> hosting;
  // Of the process that sent this packet, which need not be the one that connected.
  ucred sender{};
};

// Takes one packet. That would close any descriptors attached to it, which can block. So where
// clients can attach descriptors, pass `lookFirst`: such a packet then stays in the socket, for
// closeWithoutWaiting() to dispose of.
Received receive(int connection, bool lookFirst);

// A client that has no room for the answer does not get it. `pages` are up to two descriptors.
void sendReply(int connection, MessageType type, std::string_view body,
               std::span<const int> pages = {});

// Closes a connection without blocking, whatever the client has left in it. It uses SIGALRM.
void closeWithoutWaiting(support::FileDescriptor connection);

}  // namespace weft::arbiter
