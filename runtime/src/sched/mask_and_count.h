#pragma once

#include <bit>
#include <cstdint>

namespace weft::detail {

inline constexpr int kSlots = 56;

// A set of a core's slots, one bit each.
using SlotMask = std::uint64_t;
inline constexpr SlotMask kAllSlots = (SlotMask{1} << kSlots) - 1;

constexpr SlotMask slotBit(int slot) { return SlotMask{1} << slot; }

// Which slots of a core are taken and how many, in one word, so that one load compares the load
// of cores and one compare-and-swap claims a slot. Two spare bits let that same operation notice a
// core that is leaving or asleep. This class is a copy of the word, which the SlotTable keeps.
class MaskAndCount {
 public:
  // The core takes no more threads.
  static constexpr std::uint64_t kClosed = std::uint64_t{1} << 63;
  // The core's kernel thread sleeps; whoever claims a slot clears this and must wake it.
  static constexpr std::uint64_t kAsleep = std::uint64_t{1} << 62;

  constexpr explicit MaskAndCount(std::uint64_t bits) : bits_(bits) {}

  // What taking `slot` adds to the word.
  static constexpr std::uint64_t weightOf(int slot) { return slotBit(slot) + slotBit(kSlots); }

  constexpr std::uint64_t bits() const { return bits_; }
  constexpr SlotMask mask() const { return bits_ & kAllSlots; }
  constexpr int count() const { return static_cast<int>(bits_ >> kSlots & 63); }
  constexpr bool isClosed() const { return (bits_ & kClosed) != 0; }
  constexpr bool isAsleep() const { return (bits_ & kAsleep) != 0; }
  constexpr bool hasRoom() const { return !isClosed() && count() < kSlots; }
  constexpr int lowestFreeSlot() const { return std::countr_one(bits_); }

  // The count, except that a closed core ranks above any open one.
  constexpr int load() const { return static_cast<int>((bits_ & ~kAsleep) >> kSlots); }

 private:
  std::uint64_t bits_;
};

}  // namespace weft::detail
