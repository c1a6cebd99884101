#include "arbiter/server_link.h"

#include <stdexcept>
#include <utility>

#include "control/hosting_packets.h"
#include "protocol/channel.h"
#include "support/text.h"

namespace weft::arbiter {

ServerLink::ServerLink(support::FileDescriptor connection, std::string socket)
    : connection_(std::move(connection)), socket_(std::move(socket)) {}

void ServerLink::send(const ServerReport& report) noexcept {
  sendPacket(connection_.get(), encodeReport(report));
}

std::optional<ServerOrders> ServerLink::receive() try {
  // Enough for orders, and for the cause of any refusal on a link.
  constexpr std::size_t kMostBytes = 1024;
  const auto reply = takeReply(connection_.get(), socket_, kMostBytes);
  if (!reply) return std::nullopt;
  const auto orders = decodeOrders(reply->body);
  if (!orders) {
    throw std::runtime_error(
        "the arbiter at " + support::printable(socket_) +
        " sent orders that make no sense; use the same release of Weft on both sides");
  }
  return orders;
} catch (const ArbiterTooOld&) {
  isArbiterTooOld_ = true;
  throw;
}

void noteUnhosted(int connection, const ServerGroup& group, std::string_view reason) noexcept {
  sendPacket(connection, encodeNote(group, reason));
}

}  // namespace weft::arbiter
