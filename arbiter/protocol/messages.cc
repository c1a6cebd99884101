#include "protocol/messages.h"

#include <algorithm>
#include <cstring>

#include "arbiter/io_choice.h"

namespace weft::arbiter {

Message makeRequestMessage(const CoreRequest& request) {
  Message message{.header = {.type = MessageType::kRequest},
                  .coresByPriority = request.coresByPriority,
                  .flags = (request.noSharedCores ? kNoSharedCores : 0) |
                           (request.singleNUMAOnly ? kSingleNumaOnly : 0) |
                           (request.lend ? kLend : 0)};
  for (std::size_t node = 0; node < std::min(request.coresByNode.size(), kMaxNodes); ++node) {
    message.coresByNode[node] = std::min<std::uint32_t>(request.coresByNode[node], UINT16_MAX);
  }
  return message;
}

CoreRequest requestOf(const Message& message) {
  std::span<const std::uint16_t> byNode = message.coresByNode;
  while (!byNode.empty() && byNode.back() == 0) byNode = byNode.first(byNode.size() - 1);
  return {.coresByPriority = message.coresByPriority,
          .noSharedCores = (message.flags & kNoSharedCores) != 0,
          .singleNUMAOnly = (message.flags & kSingleNumaOnly) != 0,
          .lend = (message.flags & kLend) != 0,
          .coresByNode = {byNode.begin(), byNode.end()}};
}

Decoded decodeMessage(std::span<const std::byte> packet) {
  Message message;
  if (packet.size() < sizeof(Header)) return {.error = "the message is too short"};
  std::memcpy(&message.header, packet.data(), sizeof(Header));
  if (message.header.magic != kMagic) return {.error = "this is not Weft's protocol"};
  if (message.header.version != kProtocolVersion) {
    return {.error = "the protocol versions differ; use the same release of Weft on both sides"};
  }
  if (packet.size() != sizeof message) return {.error = "the message has the wrong size"};
  std::memcpy(&message, packet.data(), sizeof message);

  // Copy over the fields that the type uses: any difference left is in a field that it does not.
  Message expected{.header = message.header};
  switch (message.header.type) {
    case MessageType::kHello:
    case MessageType::kJoinUnmanaged:
    case MessageType::kQueryStatus:
      break;
    case MessageType::kRequest:
      expected = makeRequestMessage(requestOf(message));
      break;
    case MessageType::kProtect:
      if (message.tid <= 0) return {.error = "the thread id is out of range"};
      expected.tid = message.tid;
      break;
    case MessageType::kDescribeIo:
      if (!isIoChoice(message.flags)) return {.error = "the I/O back end is unknown"};
      expected.flags = message.flags;
      break;
    case MessageType::kBlock:
      if (message.tid <= 0) return {.error = "the thread id is out of range"};
      if (message.ticket == 0 || message.ticket > kMaxTicket) {
        return {.error = "the ticket is out of range"};
      }
      expected.tid = message.tid;
      expected.ticket = message.ticket;
      [[fallthrough]];
    case MessageType::kLeave:
    case MessageType::kKeep:
      if (message.header.type == MessageType::kKeep) expected.flags = message.flags & kKept;
      if (message.entry >= kMaxEntries) return {.error = "the entry is out of range"};
      expected.entry = message.entry;
      break;
    default:
      return {.error = "the message type is unknown"};
  }
  if (std::memcmp(&message, &expected, sizeof message) != 0) {
    return {.error = "the message sets a field that its type does not use"};
  }
  return {.message = message};
}

}  // namespace weft::arbiter
