#include "daemon/decide/minimum.h"

#include <algorithm>

namespace weft::arbiter {
namespace {

// The last of the largest parts. There must be a part.
Part& largest(std::span<Part> parts) {
  return *std::ranges::max_element(parts.rbegin(), parts.rend(), {}, &Part::cores);
}

// The first of the smallest parts that can grow, or null.
Part* neediest(std::span<Part> parts) {
  Part* found = nullptr;
  for (Part& part : parts) {
    if (part.cores < part.workers && (found == nullptr || part.cores < found->cores)) found = &part;
  }
  return found;
}

}  // namespace

void spreadMinimum(int minimum, std::span<Part> parts) {
  int spread = 0;
  for (Part& part : parts) {
    part.cores = std::min(part.cores, part.workers);
    spread += part.cores;
  }
  for (; spread > minimum; --spread) --largest(parts).cores;
  while (Part* part = neediest(parts)) {
    if (spread < minimum) {
      ++spread;
    } else if (Part& donor = largest(parts); part->cores == 0 && donor.cores > 1) {
      --donor.cores;
    } else {
      return;
    }
    ++part->cores;
  }
}

}  // namespace weft::arbiter
