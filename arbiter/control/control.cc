#include "arbiter/control.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "control/hosting_packets.h"
#include "control/status_text.h"
#include "protocol/channel.h"

namespace weft::arbiter {

support::FileDescriptor openConnection(const std::string& socket) {
  return connectTo(socket, std::chrono::milliseconds(200));
}

void joinUnmanaged(const std::string& socket) {
  ask(connectTo(socket).get(), MessageType::kJoinUnmanaged, socket);
}

Status queryStatus(const std::string& socket) { return queryStatus(socket, kPatience); }

Status queryStatus(const std::string& socket, std::chrono::milliseconds patience) {
  const auto connection = connectTo(socket, patience);
  return decodeStatus(ask(connection.get(), MessageType::kQueryStatus, socket, patience).body);
}

std::uint64_t changeSettings(const std::string& socket, const SettingsChange& change) {
  if (change.app.empty() || change.app.size() > kMaxTextBytes) {
    throw std::runtime_error("name the application by a pid, a unit or a process name, in 1 to " +
                             std::to_string(kMaxTextBytes) + " bytes");
  }
  const auto connection = connectTo(socket);
  // If this fails, a refusal may still be there to read.
  sendPacket(connection.get(), encodeChange(change));
  const Reply reply = awaitReply(connection.get(), socket);
  std::uint64_t group = 0;
  std::memcpy(&group, reply.body.data(), std::min(sizeof group, reply.body.size()));
  return group;
}

}  // namespace weft::arbiter
