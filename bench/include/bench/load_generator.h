// Open-loop load for memcached on loopback.
//
// Requests are sent when the plan says so, whether or not earlier ones have been answered, and
// latency counts from the planned time. So a stall costs every request that it delays, even if it
// delays the sending. Each reply is compared, byte for byte, with the one right answer.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "bench/arrivals.h"
#include "bench/placement.h"
#include "bench/statistics.h"

namespace weft::bench {

struct Workload {
  std::uint32_t connections = 32;
  // Chosen uniformly. The server must start without them, and have the memory to keep them all.
  std::uint32_t keys = 10'000;
  std::uint32_t valueBytes = 200;
  // The share of requests that are sets; the rest are gets.
  double setFraction = 0;
  // How long after a profile's end a reply counts as missing.
  std::chrono::milliseconds patience = std::chrono::seconds(30);
};

// Every planned request ends as exactly one of correct, wrong and missing. A reply that nothing
// asked for counts as wrong too.
struct LoadResult {
  // One per correct reply.
  Samples latenciesUs;
  std::uint64_t wrong = 0;
  std::uint64_t missing = 0;
  // What first went wrong, safe to print.
  std::string firstProblem;

  std::uint64_t correct() const { return latenciesUs.size(); }
  void add(const LoadResult& other);
};

class LoadGenerator {
 public:
  // Connects. The load will come from one thread, placed as given, that sleeps between sends.
  LoadGenerator(int port, const Workload& workload, const Placement& placement = {});
  // Abandons a load in progress.
  ~LoadGenerator();

  // Stores every key. Throws if the server does not.
  void preload();

  // Begins a load in the background. The one before must have been finished.
  void start(const LoadProfile& profile);
  // True once the profile has ended and every request is accounted for.
  bool done() const;
  // What has come in since the last call. It never delays the load.
  LoadResult take();
  // Waits until done(), and takes the rest. Throws when interrupted.
  LoadResult finish();
  // Drops what is left of the profile, then finishes.
  LoadResult stop();

  LoadResult run(const LoadProfile& profile) {
    start(profile);
    return finish();
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::bench
