#include "daemon/decide/allocation/node_preferences.h"

#include <algorithm>
#include <map>
#include <utility>

#include "daemon/decide/cpu_math.h"

namespace weft::arbiter {
namespace {

bool isConstrained(const Demand& demand) {
  return demand.request.noSharedCores || demand.request.singleNUMAOnly;
}

// Exchanges CPUs in a finished allocation, so that applications get the NUMA nodes that they
// prefer. One allocation has it as a local variable, on the thread that called the Allocator.
class Trader {
 public:
  Trader(const Topology& cpus, std::span<const Demand> demands, const Allocation& previous,
         Allocation& next)
      : cpus_(cpus), demands_(demands), previous_(previous), next_(next) {
    for (int app = 0; app < std::ssize(demands); ++app) {
      const auto& wanted = demands[app].request.coresByNode;
      for (int node = 0; node < std::ssize(wanted); ++node) surplus_[{app, node}] -= wanted[node];
    }
    for (const Cpu& cpu : cpus) ++surplus_[{ownerOf(cpu), cpu.node}];
  }

  // Brings `app` one CPU nearer to what it wants on `node`. False if it cannot, or need not.
  bool trade(int app, int node) {
    if (isConstrained(demands_[app]) || surplus_[{app, node}] >= 0) return false;
    const Cpu* given = cheapest(app, [&](const Cpu& cpu) { return ownerOf(cpu) == app; });
    if (given == nullptr) return false;
    const Cpu* taken = cheapest(app, [&](const Cpu& cpu) { return cpu.node == node; });
    if (taken == nullptr) return false;
    for (const auto& [from, to] : {std::pair(given, taken), std::pair(taken, given)}) {
      --surplus_[{ownerOf(*from), from->node}];
      ++surplus_[{ownerOf(*from), to->node}];
    }
    std::swap(next_[given->id], next_[taken->id]);
    return true;
  }

 private:
  int ownerOf(const Cpu& cpu) const { return next_[cpu.id].app; }

  bool isSpare(const Cpu& cpu) {
    const int owner = ownerOf(cpu);
    return owner == Assignment::kNobody ||
           (!isConstrained(demands_[owner]) && !contains(demands_[owner].kept, cpu.id) &&
            surplus_[{owner, cpu.node}] > 0);
  }

  // Of the spare CPUs that qualify, the one whose trade by `app` disturbs running threads least.
  template <typename Predicate>
  const Cpu* cheapest(int app, Predicate qualifies) {
    const auto cost = [&](const Cpu& cpu) {
      const int before = previous_[cpu.id].app;
      if (before == app && ownerOf(cpu) != app) return 0;
      if (ownerOf(cpu) == Assignment::kNobody) return 1;
      return ownerOf(cpu) == before ? 3 : 2;
    };
    const Cpu* best = nullptr;
    for (const Cpu& cpu : cpus_) {
      if (qualifies(cpu) && (best == nullptr || cost(cpu) < cost(*best)) && isSpare(cpu)) {
        best = &cpu;
      }
    }
    return best;
  }

  const Topology& cpus_;
  const std::span<const Demand> demands_;
  const Allocation& previous_;
  Allocation& next_;
  // By application and node: the CPUs that it has there, less those that it prefers there.
  std::map<std::pair<int, int>, std::int64_t> surplus_;
};

}  // namespace

void honourNodePreferences(const Topology& grantable, std::span<const Demand> demands,
                           const Allocation& previous, Allocation& next) {
  const auto hasPreference = [](const Demand& one) { return !one.request.coresByNode.empty(); };
  if (std::ranges::none_of(demands, hasPreference)) return;
  Trader trader(grantable, demands, previous, next);
  // One trade can make way for another. Each meets a preference and undoes none, so this ends.
  for (bool traded = true; std::exchange(traded, false);) {
    for (int app = 0; app < std::ssize(demands); ++app) {
      for (int node = 0; node < std::ssize(demands[app].request.coresByNode); ++node) {
        while (trader.trade(app, node)) traded = true;
      }
    }
  }
}

}  // namespace weft::arbiter
