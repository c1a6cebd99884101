#pragma once

#include <map>
#include <memory>

#include "daemon/decide/budget.h"
#include "daemon/serve/application.h"
#include "daemon/serve/socket_io.h"

namespace weft::arbiter {

// One client's socket. It is "silent" until its first message has come. The server owns it, and
// only the main thread uses it.
struct Connection {
  // docs/arbiter.md states this limit on messages.
  static constexpr Duration kCostOfAMessage = std::chrono::microseconds(200);
  static constexpr Duration kMessageBurst = 10'000 * kCostOfAMessage;

  bool silent() const { return !app; }
  Account account() const { return peer.credentials.account(); }
  bool isOfAnAllocation() const { return peer.credentials.allocation != nullptr; }

  std::uint64_t token;
  support::FileDescriptor socket;
  Peer peer;
  // Whose limits it counts against. The peer gives its rights.
  Account payer = account();
  Budget messages{kMessageBurst};
  // This is destroyed before the socket, so that the threads are back on ordinary CPUs by the time
  // the client sees the hang-up.
  std::unique_ptr<Application> app;
};

// By token, so the oldest comes first. A token is never used twice.
using Connections = std::map<std::uint64_t, std::unique_ptr<Connection>>;

}  // namespace weft::arbiter
