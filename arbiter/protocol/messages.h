// What passes between the arbiter and its clients. docs/protocol.md describes the exchange.
//
// These layouts are a compatibility promise: change kProtocolVersion with any of them. To add a
// message instead, have the arbiter offer it in Features.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

inline constexpr std::uint32_t kMagic = 0x74666557;  // "Weft" on a little-endian machine
inline constexpr std::uint16_t kProtocolVersion = 1;

enum class MessageType : std::uint16_t {
  // One of these opens a connection, and is answered.
  kHello = 1,
  kJoinUnmanaged = 2,
  kQueryStatus = 3,
  // These follow a hello, and are answered only through the grant page.
  kRequest = 4,
  kBlock = 5,
  kLeave = 6,
  kKeep = 7,
  // Only for an arbiter that has offered kProtectsSharedThread.
  kProtect = 8,
  // These open a connection too, and have the layouts in control/hosting_packets.h.
  kReport = 9,
  kNote = 10,
  kChange = 11,
  // This follows a hello too. Only for an arbiter that has offered kShowsIoChoice.
  kDescribeIo = 12,
  // The arbiter's answers. A refusal carries its reason as text, in every version.
  kAccepted = 128,
  kRefused = 129,
};

// Starts every packet, in every version.
struct Header {
  std::uint32_t magic = kMagic;
  std::uint16_t version = kProtocolVersion;
  MessageType type{};
};

inline constexpr std::uint32_t kNoSharedCores = 1;
inline constexpr std::uint32_t kSingleNumaOnly = 2;
inline constexpr std::uint32_t kLend = 4;
// The one flag of kKeep. Without it, the message takes the mark away.
inline constexpr std::uint32_t kKept = 1;

inline constexpr std::size_t kMaxNodes = 64;

// One packet from a client. Fields that its type does not use are zero.
struct Message {
  Header header;
  // kRequest.
  std::array<std::uint32_t, kPriorities> coresByPriority{};
  // kRequest and kKeep. For kDescribeIo, the number of an IoChoice.
  std::uint32_t flags = 0;
  // kBlock, kLeave and kKeep: the thread's index in the grant page, chosen by the client.
  std::uint32_t entry = 0;
  // kBlock and kProtect: the thread's id in its own PID namespace.
  std::int32_t tid = 0;
  // kBlock: 1 to kMaxTicket, and not the entry's last ticket. The grant will repeat it.
  std::uint32_t ticket = 0;
  // kRequest.
  std::array<std::uint16_t, kMaxNodes> coresByNode{};
};
static_assert(sizeof(Message) == 184);

inline constexpr std::uint32_t kMaxTicket = 0x7fffffff;
inline constexpr std::uint32_t kMaxEntries = 1 << 14;

// Follows the header of the answer to a hello, which also carries the descriptors of the
// grant page and the load page.
struct Welcome {
  std::uint32_t maxCores = 0;
  std::uint32_t entries = 0;
};

// Follows the Welcome, and says what the arbiter offers beyond the first release, which sent no
// such bytes. A client ignores the flags that it does not know, and any further bytes.
struct Features {
  std::uint32_t flags = 0;
};
inline constexpr std::uint32_t kProtectsSharedThread = 1;
inline constexpr std::uint32_t kShowsIoChoice = 2;

// The grant page is an array of these. Only the arbiter can write it, and it never reads it.
struct GrantEntry {
  // grantedState() of the ticket last answered, plus kReleaseWanted. Stored with release order
  // after the others; the thread sleeps on it as a futex and loads it with acquire order.
  std::atomic<std::uint32_t> state;
  std::atomic<std::int32_t> cpu;
  // 1 if the core is lent, 0 if it is dedicated.
  std::atomic<std::uint32_t> lent;
};
static_assert(sizeof(GrantEntry) == 12);

inline constexpr std::uint32_t kReleaseWanted = 1;
constexpr std::uint32_t grantedState(std::uint32_t ticket) { return ticket << 1; }

// No answer is longer.
inline constexpr std::size_t kMaxReplyBytes = 128 * 1024;

Message makeRequestMessage(const CoreRequest& request);
CoreRequest requestOf(const Message& message);

struct Decoded {
  std::optional<Message> message;
  // Why there is no message.
  const char* error = nullptr;
};

// Accepts exactly the packets that a client of this version may send.
Decoded decodeMessage(std::span<const std::byte> packet);

}  // namespace weft::arbiter
