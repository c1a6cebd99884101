// Times the arbiter's own allocator and broker on largeMachine(), of which CPU 0 is reserved.
#pragma once

#include "bench/vocabulary.h"
#include "decisions/mixes.h"

namespace weft::bench {

// The µs that the allocator alone takes, after each of `changes` changes.
Samples timeAllocator(const Mix& mix, int changes, unsigned seed);

struct BrokerTimings {
  // From telling the broker of a change until it has settled, which includes the allocator's time.
  // A preemption and a departure are decisions of their own, so there can be more than `changes`.
  Samples micros;
  // Means over the changes, which show what work the mix has caused.
  double coresHeld = 0;
  double grants = 0;
  double preemptions = 0;
};

// The broker's threads and cpusets are stand-ins that make no system call.
BrokerTimings timeBroker(const Mix& mix, int changes, unsigned seed);

}  // namespace weft::bench
