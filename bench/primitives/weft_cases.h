// The cases of bench/peers/README.md on Weft, and those that only Weft has. Call each from
// runOnTwoCores().
#pragma once

#include "peers/cpp/cases.h"

namespace weft::bench {

// These return nanoseconds.
double measureCreate(const peers::Run& run);
double measureNotify(const peers::Run& run);
double measureExitTurnaround(const peers::Run& run);
double measureYield(const peers::Run& run, int threads);

struct SignalCase {
  // Further threads that are blocked on the target's core.
  int others = 0;
  // They are woken so often that they are never parked for waiting long.
  bool othersAreRestless = false;
  // The target waits so long each time that it is parked.
  bool targetIsParked = false;
};
double measureSignal(const peers::Run& run, const SignalCase& setup);

// Signals to many parked threads, one after the other, as in a server with many connections.
double measureSignalsInTurn(const peers::Run& run);

// These return million threads per second.
double measureFanOut(const peers::Run& run);
double measureChain(const peers::Run& run);

}  // namespace weft::bench
