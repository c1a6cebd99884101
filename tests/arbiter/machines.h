// Synthetic machines and requests, for the tests of the allocator and the broker.
#pragma once

#include <rapidcheck.h>

#include <random>

#include "daemon/os/load_topology.h"
#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

inline support::CpuList idsOf(const Topology& topology) {
  support::CpuList ids;
  for (const Cpu& cpu : topology) ids.push_back(cpu.id);
  std::sort(ids.begin(), ids.end());
  return ids;
}

inline CoreRequest cores(std::uint32_t count, int priority = kDefaultPriority) {
  CoreRequest request;
  request.coresByPriority[priority] = count;
  return request;
}

// These three work only inside a RapidCheck property. Both ends of a range are included.
inline int pick(int lowest, int highest) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(lowest, highest + 1));
}

// Up to `mostCpus` CPUs. Some may be offline or have no sibling, a socket may hold several nodes or
// a node several sockets, and no label starts at 0.
inline Topology pickMachine(int mostCpus) {
  int budget = std::min(mostCpus, 1 << pick(0, 12));
  const auto factor = [&](int highest) {
    const int value = std::min(budget, pick(1, highest));
    budget /= value;
    return value;
  };
  const int threads = factor(4);
  const int domains = factor(8);
  const int coreCount = domains * budget;
  const int domainsPerNode = pick(1, 2);
  const int domainsPerSocket = pick(1, 2);
  const bool siblingsAdjacent = pick(0, 1) == 1;
  const int percentOffline = pick(0, 1) * pick(0, 60);
  std::minstd_rand random(pick(1, 1 << 20));

  Topology topology;
  for (int core = 0; core < coreCount; ++core) {
    for (int thread = 0; thread < threads; ++thread) {
      const bool last = core == coreCount - 1 && thread == 0;
      if (!last && static_cast<int>(random() % 100) < percentOffline) continue;
      const int domain = core / budget;
      topology.push_back(
          {.id = siblingsAdjacent ? core * threads + thread : thread * coreCount + core,
           .core = 300 + core,
           .node = 2 + 3 * (domain / domainsPerNode),
           .package = 1 + domain / domainsPerSocket});
    }
  }
  return topology;
}

inline CoreRequest pickRequest(int cpus, bool constrained = true) {
  CoreRequest request;
  for (int levels = pick(0, 3); levels > 0; --levels) {
    request.coresByPriority[pick(0, kPriorities - 1)] = pick(0, 1 + (cpus >> pick(0, 4)));
  }
  request.noSharedCores = constrained && pick(0, 2) == 2;
  request.singleNUMAOnly = constrained && pick(0, 2) == 2;
  request.lend = pick(0, 2) == 2;
  for (int nodes = constrained ? pick(0, 2) : 0; nodes > 0; --nodes) {
    request.coresByNode.resize(16);
    request.coresByNode[2 + 3 * pick(0, 3)] = pick(0, 1 + (cpus >> pick(1, 4)));
  }
  return request;
}

}  // namespace weft::arbiter
