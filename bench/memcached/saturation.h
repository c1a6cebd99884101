// How much a memcached or a Redis can answer.
#pragma once

#include <deque>

#include "bench/vocabulary.h"
#include "testbed/saturating_load.h"
#include "testbed/testbed.h"

namespace weft::bench {

// A SaturatingLoad on each of the clients' CPUs. A measurement owns them, and calls from one
// thread.
class SaturatingClients {
 public:
  struct Tally {
    double answered = 0;
    Seconds elapsed{};
    // The share of that time in which the clients had replies to handle.
    double busyPercent = 0;
  };

  // Connects, with `shape` on each CPU.
  SaturatingClients(const Testbed& testbed, const SaturatingLoad::Shape& shape);

  // Sends for `duration`, and then waits for the last replies. Throws at a wrong or missing one.
  Tally run(Clock::duration duration);

 private:
  const support::CpuList cpus_;
  std::deque<SaturatingLoad> loads_;
};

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
