#include "grant/allocation.h"

#include <numeric>
#include <random>

#include "daemon/decide/allocator.h"
#include "daemon/os/load_topology.h"
#include "grant/shared.h"
#include "support/interruption.h"

namespace weft::bench {

Samples timeAllocations(int count, bool constrained) {
  const arbiter::Topology topology = arbiter::loadTopology("package:4 numa:1 core:32 pu:2");
  support::CpuList grantable(topology.size() - 1);
  std::iota(grantable.begin(), grantable.end(), 1);
  arbiter::Allocator allocator(topology, grantable);

  std::mt19937 random(std::random_device{}());
  std::vector<arbiter::Demand> demands(64);
  const auto change = [&](std::size_t app) {
    demands[app] = {.request = {.noSharedCores = constrained && app % 2 == 1,
                                .singleNUMAOnly = constrained && app % 4 >= 2},
                    .account = static_cast<int>(app)};
    demands[app].request.coresByPriority[random() % arbiter::kPriorities] = random() % 17;
  };
  for (std::size_t app = 0; app < demands.size(); ++app) change(app);
  arbiter::Allocation allocation;
  allocator.allocate(demands, allocation);

  Samples samples(count);
  for (double& sample : samples) {
    change(random() % demands.size());
    const auto start = Clock::now();
    allocator.allocate(demands, allocation);
    sample = inMicros(Clock::now() - start);
  }
  return samples;
}

}  // namespace weft::bench
