// Spreads a group's minimum of cores over its processes.
#pragma once

#include <span>

namespace weft::arbiter {

// One process's share in the minimum.
struct Part {
  // It can use no more cores than this.
  int workers = 0;
  int cores = 0;
};

// Changes `parts`, which are in order of arrival, so that they add up to `minimum` as far as the
// workers allow, and so that no process has two cores while one with workers has none. It changes
// no part without need, because a process restarts its runtime for a new one.
void spreadMinimum(int minimum, std::span<Part> parts);

}  // namespace weft::arbiter
