#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace weft::detail {

class Dispatcher;

// Draws the two cores that a placement compares, and remembers what makes the next placement
// cheaper. Each kernel thread that places threads has its own, which only it uses.
struct CoreChooser {
  // Two indexes below `size`, which differ unless it is 1.
  std::pair<std::size_t, std::size_t> pickTwo(std::size_t size) {
    // A 64-bit linear congruential generator; only its high bits are used.
    random = random * 6364136223846793005 + 1442695040888963407;
    const std::size_t first = (random >> 44) * size >> 20;
    const std::size_t offset = 1 + ((random >> 24 & 0xfffff) * (size - 1) >> 20);
    return {first, first + offset < size ? first + offset : first + offset - size};
  }

  std::uint64_t random = 0;

  // While placements find idle cores, this is the core that the next draw will pick if that is idle
  // too. Otherwise it is null. A thread on an idle core goes in slot 0, so the next placement can
  // start by fetching that mailbox and the MaskAndCount side by side.
  Dispatcher* expected = nullptr;

  // When the caller's own core wins against a busy one, it takes this many more threads without a
  // comparison, as long as it keeps its place in the list and its load does not grow. Looking at a
  // busy core costs a cache miss on both.
  int localPlacements = 0;
  int localLoad = 0;
  std::size_t localIndex = 0;
};

}  // namespace weft::detail
