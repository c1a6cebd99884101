// Load for memcached, Redis or a web server on loopback.
//
// In an open loop, requests are sent when the plan says so, whether or not earlier ones have been
// answered, and latency counts from the planned time. So a stall costs every request that it
// delays, even if it delays the sending. Each reply is compared, byte for byte, with the one right
// answer; only the header fields of an HTTP reply are left out.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "testbed/placement.h"
#include "testbed/vocabulary.h"
#include "testbed/workload.h"

namespace weft::testbed {

class LoadThread;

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
  // Throws if a reply was wrong or missing.
  const LoadResult& requireCorrect() const;
};

// Sends load to one server from threads of its own, and gathers the outcomes. A Testbed or a test
// owns it, and calls it from one thread.
class LoadGenerator {
 public:
  // Connects. The load will come from one thread on each of `cpus`, or else from one thread
  // anywhere. They sleep between sends.
  LoadGenerator(int port, const Workload& workload, const support::CpuList& cpus = {},
                int realTimePriority = 0)
      : LoadGenerator(std::vector{port}, workload, cpus, realTimePriority) {}
  // The same for a Redis Cluster whose nodes hold equal ranges of the slots, in the order of
  // `ports`. Each of the workload's connections then has a socket for each node.
  LoadGenerator(const std::vector<int>& ports, const Workload& workload,
                const support::CpuList& cpus = {}, int realTimePriority = 0);
  // Abandons a load in progress.
  ~LoadGenerator();

  std::size_t threads() const { return threads_.size(); }

  // Stores every key. Throws if the server does not.
  void preload();

  // Begins an open loop in the background. The one before must have been finished.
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

  // Each connection sends its next request as soon as its last is answered.
  LoadResult runClosedLoop(Clock::duration duration);

 private:
  // Lets the threads go at once, when `prepare` has readied each.
  void startAll(const std::function<void(LoadThread&)>& prepare);

  std::vector<std::unique_ptr<LoadThread>> threads_;
};

}  // namespace weft::testbed
