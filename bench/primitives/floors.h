// What the hardware allows at best.
#pragma once

#include <functional>
#include <optional>

#include "peers/cpp/cases.h"

namespace weft::bench {

// Runs its argument on the other CPU, and returns a function that waits for it to end.
using StartElsewhere = std::function<std::function<void()>(std::function<void()>)>;

// F: median ns from a store on this CPU until a polling CPU sees it, one clock read included.
double measureStoreFloor(const StartElsewhere& start);

// The same between two pinned kernel threads.
double measureStoreFloor(int cpuA, int cpuB);

// A hypervisor may move the CPUs at any time, so F is measured on both sides of a batch. This is
// the F of that batch, or nothing if the two differ by too much.
std::optional<double> steadyFloor(double before, double after);

// S: ns per bare Boost.Context switch.
double measureSwitchFloor(peers::Clock::duration duration);

}  // namespace weft::bench
