// How much a memcached can answer.
#pragma once

#include "bench/vocabulary.h"
#include "testbed/saturating_load.h"
#include "testbed/testbed.h"

namespace weft::bench {

// One sample per round.
struct Saturation {
  static constexpr const char* kBusyNote =
      "Busy: the server's CPU time as a share of its cores. If stock's is well under 100, the "
      "generator was the bottleneck, and Weft's CPU time includes idle polling.";

  Samples requestsPerSecond;
  // Of all the server's threads.
  Samples cpuUsPerRequest;
  Samples busyPercent;

  // Saturates the server from each of the clients' CPUs, with `shape` on each, and adds a sample.
  // Call it before any other load that has sets.
  void measure(Testbed& testbed, const SaturatingLoad::Shape& shape, Clock::duration length);
};

// Requests per second that the clients' LoadGenerator reaches with the faster of stock and Weft,
// to two digits. Open loads are sized by it.
double measureLoadCapacity(const Workload& workload, Clock::duration length);

}  // namespace weft::bench
