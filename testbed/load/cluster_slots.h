// Which node of a Redis Cluster holds a key, if the nodes hold equal ranges of the slots in order.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft::testbed {

inline constexpr std::uint32_t kClusterSlots = 16384;

// The low bits of the key's CRC-16/XMODEM. The key must have no hash tag in braces.
inline std::uint32_t slotOf(std::string_view key) {
  std::uint32_t crc = 0;
  for (const unsigned char byte : key) {
    crc ^= std::uint32_t{byte} << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
  }
  return crc % kClusterSlots;
}

inline std::uint32_t nodeOf(std::uint32_t slot, std::uint32_t nodes) {
  return slot * nodes / kClusterSlots;
}

// For `node` equal to `nodes`, it is one past the last slot.
inline std::uint32_t firstSlotOf(std::uint32_t node, std::uint32_t nodes) {
  return (node * kClusterSlots + nodes - 1) / nodes;
}

}  // namespace weft::testbed
