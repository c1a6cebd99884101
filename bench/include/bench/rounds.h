#pragma once

#include <cstddef>
#include <functional>

namespace weft::bench {

// Calls `measure` with each index below `cases` once per round, in a new random order each round,
// so that drift in the machine favours no case. Shows progress, and stops when interrupted.
void runShuffledRounds(int rounds, std::size_t cases,
                       const std::function<void(std::size_t index)>& measure);

}  // namespace weft::bench
