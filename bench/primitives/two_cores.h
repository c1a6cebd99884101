#pragma once

#include <functional>

#include "weft/thread.h"

namespace weft::bench {

// Threads of these classes run on one CPU each; those of the default class on either.
inline constexpr ThreadClass kOnCpuA = 1;
inline constexpr ThreadClass kOnCpuB = 2;

// Starts a runtime with one core pinned to each CPU, and runs `body` on a user thread on CPU A.
void runOnTwoCores(int cpuA, int cpuB, const std::function<void()>& body);

}  // namespace weft::bench
