#pragma once

#include <optional>

#include "batching/cases.h"
#include "memcached/saturation.h"
#include "testbed/testbed.h"

namespace weft::bench::batching {

enum Variant : std::size_t { kStock, kNotHolding, kHolding, kVariants };

// What one variant of a server did under one case, with a sample for each round. A case fills in
// only what it measures.
struct Figures {
  Samples requestsPerSecond;
  // Per request: that of all the server's threads, and that of the worker's core alone.
  Samples cpuUs;
  Samples ownCoreCpuUs;
  // The server's CPU time as a share of one of its cores each, and the clients' time with work to
  // do.
  Samples serverBusyPercent;
  Samples clientsBusyPercent;
  Samples p50Us;
  Samples p99Us;
};

// One variant of a server with its clients, which stay connected from turn to turn. Between turns
// it is idle, and since its cores then sleep, several can be alive on the same CPUs. The experiment
// owns it, and calls it from one thread.
class Contender {
 public:
  Contender(const Case& chosen, Variant variant);

  // Warms up, measures for `length`, and adds a sample. Throws at a wrong or missing reply.
  void takeTurn(Clock::duration length, Figures& figures);

 private:
  void measureLatency(Clock::duration length, Figures& figures);
  // Returns the number of requests that were answered.
  double saturate(Clock::duration length, Figures& figures);
  void saturateTwoCores(Clock::duration length, Figures& figures);

  const Case case_;
  const Variant variant_;
  Testbed testbed_;
  // Absent under a light load, which the testbed's own generator sends.
  std::optional<SaturatingClients> clients_;
};

}  // namespace weft::bench::batching
