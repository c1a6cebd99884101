// Reports, notes, changes and orders as they travel. docs/protocol.md gives the layouts, which are
// a compatibility promise.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "arbiter/server_link.h"

namespace weft::arbiter {

// What noteUnhosted() sends.
struct ServerNote {
  ServerGroup group;
  std::string reason;

  bool operator==(const ServerNote&) const = default;
};

using HostingMessage = std::variant<ServerReport, ServerNote, SettingsChange>;

// Each packet ends in a text of up to this length, with no terminator.
inline constexpr std::size_t kMaxTextBytes = 256;
// That of a report with the longest text.
inline constexpr std::size_t kMaxHostingPacketBytes = 208 + kMaxTextBytes;

// One encoded packet. It is a plain value that needs no heap, so that sending cannot throw.
struct Packet {
  std::span<const std::byte> content() const { return std::span(bytes).first(size); }

  std::array<std::byte, kMaxHostingPacketBytes> bytes{};
  std::size_t size = 0;
};

// These cut a text that is too long.
Packet encodeReport(const ServerReport& report) noexcept;
Packet encodeNote(const ServerGroup& group, std::string_view reason) noexcept;
Packet encodeChange(const SettingsChange& change) noexcept;

// Does not wait. The packet is dropped if the socket has no room, or the arbiter has gone.
void sendPacket(int connection, const Packet& packet) noexcept;

// True if the packet has a whole header of this version, with one of the three types.
bool isHostingPacket(std::span<const std::byte> packet);
// For such a packet. If it breaks a rule, this returns nothing and sets `error`. The text in the
// message may hold any bytes.
std::optional<HostingMessage> decodeHostingPacket(std::span<const std::byte> packet,
                                                  const char*& error);

// Orders are the body of an answer. A reader ignores any further bytes.
std::string encodeOrders(const ServerOrders& orders);
std::optional<ServerOrders> decodeOrders(std::string_view body);

}  // namespace weft::arbiter
