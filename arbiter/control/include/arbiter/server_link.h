// What passes between the arbiter and a process that was started under `weft run`. Not a public
// interface.
//
// Such a process keeps one *link* to the arbiter, apart from the connection over which its runtime
// takes cores. It sends reports, and the arbiter sends orders. The link lasts while the runtime
// starts and stops, so the arbiter knows of a server that is switched off or cannot be hosted.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "arbiter/control.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// The processes that descend from one `weft run`. They share one budget of cores.
struct ServerGroup {
  // A random number from `weft run`. The arbiter keeps the groups of different users apart.
  std::uint64_t id = 0;
  ServerSettings settings;
  // How often the settings have been changed. The highest revision that any process of the group
  // reports holds for all, so a change outlives the arbiter.
  std::uint32_t revision = 0;

  bool operator==(const ServerGroup&) const = default;
};

// What a process says of itself.
struct ServerReport {
  ServerGroup group;
  // Why its threads are not on the runtime, as one line with cause and remedy. Empty if they are.
  // The arbiter keeps the first 256 bytes.
  std::string whyUnhosted;
  // The most threads at one time that have waited in epoll_wait().
  int workers = 0;
  ServerCounters counters;
  bool holdsWrites = false;

  bool operator==(const ServerReport&) const = default;
};

// What the arbiter wants of one process.
struct ServerOrders {
  ServerGroup group;
  // This process's part of the group's minimum.
  int minCores = 0;
  // The most cores that the machine and the arbiter's configuration allow it.
  int allowedCores = 0;
  // Whether a runtime of this process is registered at present.
  bool isRegistered = false;

  bool operator==(const ServerOrders&) const = default;
};

// A process's end of its link. One thread at a time may call it, and no call waits.
//
// The arbiter answers every report with orders, and also sends orders whenever they change. The
// first report opens the link.
class ServerLink {
 public:
  // `connection` is an unused one to the arbiter at `socket`, which is needed only for messages.
  ServerLink(support::FileDescriptor connection, std::string socket);

  // It is readable when receive() has something to return or to throw.
  int fd() const { return connection_.get(); }

  // A report for which the socket has no room is dropped.
  void send(const ServerReport& report) noexcept;

  // The next orders, or nothing if none have come. Throws std::runtime_error, with cause and
  // remedy, once the arbiter has refused or gone.
  std::optional<ServerOrders> receive();
  // Whether receive() has thrown because the arbiter is from before links existed.
  bool isArbiterTooOld() const { return isArbiterTooOld_; }

 private:
  support::FileDescriptor connection_;
  std::string socket_;
  bool isArbiterTooOld_ = false;
};

// Tells the arbiter over an unused `connection` why the calling process is not hosted, and does not
// wait. The arbiter lists the process with that reason until it ends, opens a link or registers.
// That lasts across exec(), and the connection may be closed at once.
//
// `weft run` sends this before it becomes the server. So a server that never loads the host
// library is listed too, and the group's settings last for as long as its first process does.
void noteUnhosted(int connection, const ServerGroup& group, std::string_view reason) noexcept;

}  // namespace weft::arbiter
