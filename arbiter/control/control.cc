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

Status queryStatus(const std::string& socket) {
  return parseStatus(ask(connectTo(socket).get(), MessageType::kQueryStatus, socket).body);
}

}  // namespace weft::arbiter
