// The servers that somebody might try in place of a single-threaded Redis, Weft among them.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "bench/vocabulary.h"
#include "testbed/testbed.h"

namespace weft::bench {

// How to start one of them. It is a plain value.
struct RedisPeer {
  enum class Kind { kStock, kWeft, kIoThreads, kCluster, kMiniRedis };

  std::string name;
  Kind kind = Kind::kStock;
  std::string program = "redis-server";
  // Further lines for its configuration file.
  std::string config;
  // It leaves any more clients waiting.
  std::uint32_t mostClients = UINT32_MAX;
};

// Those that are installed, with stock Redis first. For each of the others, adds a sentence to
// `notes` that says how to get it.
std::vector<RedisPeer> findRedisPeers(std::vector<std::string>& notes);

// A peer with its clients, which stay connected from turn to turn. The comparison owns it, and
// calls it from one thread.
class RunningPeer {
 public:
  struct Turn {
    double requestsPerSecond = 0;
    // Per request, of all the server's processes.
    double cpuUs = 0;
    double p99Us = 0;
    // In percent of one CPU.
    double serverPercent = 0;
    double clientsBusyPercent = 0;
  };

  // Starts the server, and stores the keys.
  RunningPeer(const RedisPeer& peer, const Workload& workload);
  ~RunningPeer();

  // Warms up, and measures a closed loop for `length`. Throws at a wrong or missing reply.
  Turn takeTurn(Clock::duration length);

 private:
  // Returns the server's ports.
  std::vector<int> startOnTwoCpus(const RedisPeer& peer);
  LoadGenerator& load() { return testbed_ ? testbed_->load() : *load_; }
  // I/O threads spin for a while after a load, which would disturb the next peer's turn. So the
  // processes in `processes_` are stopped between their turns.
  void signalProcesses(int number);

  // Stock Redis and Weft have a testbed, and the others the fields after it.
  std::optional<Testbed> testbed_;
  std::deque<Redis> nodes_;
  std::optional<support::ChildProcess> miniRedis_;
  std::vector<support::ChildProcess*> processes_;
  std::optional<LoadGenerator> load_;
};

}  // namespace weft::bench
