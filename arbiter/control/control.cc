#include "arbiter/control.h"

#include "control/status_text.h"
#include "protocol/channel.h"

namespace weft::arbiter {

support::FileDescriptor openConnection(const std::string& socket) {
  // Connecting succeeds even if the arbiter is about to refuse this user. Find that out now.
  queryStatus(socket);
  return connectTo(socket);
}

void joinUnmanaged(const std::string& socket) {
  ask(connectTo(socket).get(), MessageType::kJoinUnmanaged, socket);
}

Status queryStatus(const std::string& socket) { return queryStatus(socket, kPatience); }

Status queryStatus(const std::string& socket, std::chrono::seconds patience) {
  const auto connection = connectTo(socket, patience);
  return decodeStatus(ask(connection.get(), MessageType::kQueryStatus, socket, patience).body);
}

}  // namespace weft::arbiter
