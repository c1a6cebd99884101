// One measurement of one gateway.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "bench/vocabulary.h"
#include "testbed/cpu_split.h"
#include "testbed/cpu_time.h"
#include "testbed/memcached.h"
#include "testbed/redis.h"
#include "testbed/workload.h"

namespace weft::bench {

// Three memcached servers that each hold every part of every key, and a Redis. They stand in for
// servers on other machines, so they share the clients' CPUs, ahead of any batch job. The
// experiment owns them, and calls them from one thread.
class GatewayBackends {
 public:
  GatewayBackends(const support::CpuList& cpus, const Workload& workload);

  // In the order in which a gateway takes them.
  CommandLine addresses() const;
  void forgetViews() const;

 private:
  std::optional<Redis> redis_;
  std::deque<Memcached> caches_;
};

struct GatewaySetup {
  std::string name;
  std::string program;
  // If so, it gets its CPUs from an arbiter. If not, it is pinned to the same ones.
  bool isWeft = false;
  bool hasBatchJob = false;
};

struct GatewayFigures {
  double p50Us = kNoValue;
  double p99Us = kNoValue;
  double cpuUsPerRequest = kNoValue;
  double batchPerSecond = kNoValue;
  Steal steal;
};

// Starts the gateway, loads it and has it drain. Throws if a reply is wrong or missing, or if the
// gateway does not exit cleanly.
GatewayFigures runGatewayTrial(const GatewaySetup& setup, const GatewayBackends& backends,
                               const CpuSplit& cpus, const Workload& workload, LoadStep load);

}  // namespace weft::bench
