#include "daemon/decide/allocation/worksheet.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "daemon/decide/cpu_math.h"
#include "support/error.h"

namespace weft::arbiter::allocation {

Worksheet::Worksheet(Topology topology, const CpuList& grantableCpus) {
  std::set<int> partialCores;
  std::erase_if(topology, [&](const Cpu& cpu) {
    idLimit = std::max(idLimit, cpu.id + 1);
    if (contains(grantableCpus, cpu.id)) return false;
    partialCores.insert(cpu.core);
    return true;
  });
  std::sort(topology.begin(), topology.end(), [](const Cpu& a, const Cpu& b) {
    return std::tie(a.node, a.package, a.core, a.id) < std::tie(b.node, b.package, b.core, b.id);
  });

  const Cpu* last = nullptr;
  for (const Cpu& cpu : topology) {
    const bool newNode = last == nullptr || cpu.node != last->node;
    const bool newDomain = newNode || cpu.package != last->package;
    if (newNode) nodes.push_back({.id = cpu.node, .first = sizeOf(units)});
    if (newDomain) {
      domains.push_back(
          {.firstCore = sizeOf(cores), .node = sizeOf(nodes) - 1, .package = cpu.package});
    }
    if (newDomain || cpu.core != last->core) {
      cores.push_back({.first = sizeOf(units), .pool = kNone});
    }
    units.push_back({cpu.id, sizeOf(cores) - 1, sizeOf(domains) - 1, sizeOf(nodes) - 1});
    ++cores.back().size;
    ++nodes.back().size;
    domains.back().endCore = sizeOf(cores);
    last = &cpu;
  }

  std::map<std::pair<int, int>, int> poolOf;
  for (int index = 0; index < sizeOf(cores); ++index) {
    Core& core = cores[index];
    if (partialCores.contains(topology[core.first].core)) continue;
    const int node = units[core.first].node;
    const auto [entry, added] = poolOf.try_emplace({node, core.size}, sizeOf(pools));
    if (added) pools.push_back({.node = node, .coreSize = core.size});
    core.pool = entry->second;
    pools[core.pool].cores.push_back(index);
  }
}

void Worksheet::reset(std::span<const Demand> demands, const Allocation& previous) {
  free = sizeOf(units);
  apps.assign(demands.size(), App{});
  accounts.assign(demands.size(), 0);
  groups.assign(demands.size(), 0);
  quotas.assign(demands.size() * pools.size(), 0);
  for (App& app : apps) {
    const Demand& demand = demands[indexOf(app)];
    WEFT_CHECK(demand.account >= 0 && demand.account < sizeOf(demands), "no such account");
    for (int priority = 0; priority < kPriorities; ++priority) {
      const std::uint32_t most = free - app.wanted;
      app.unmet[priority] =
          static_cast<int>(std::min(demand.request.coresByPriority[priority], most));
      app.wanted += app.unmet[priority];
    }
    app.solitary = demand.request.noSharedCores;
    app.bound = demand.request.singleNUMAOnly;
    app.account = demand.account;
    app.accountLimit = demand.accountLimit;
    WEFT_CHECK(demand.group >= Demand::kAlone && demand.group < sizeOf(demands), "no such group");
    app.group = demand.group == Demand::kAlone ? indexOf(app) : demand.group;
    app.groupLimit = demand.groupLimit;
    app.party = demand.accountHasOneTurn ? app.account : app.group;
  }

  for (Node& node : nodes) {
    node.room = node.unheld = node.size;
    node.spare = 0;
  }
  for (Pool& pool : pools) pool.left = pool.unheld = sizeOf(pool.cores);
  for (Core& core : cores) {
    core.free = core.size;
    core.heldBefore = false;
  }
  for (Domain& domain : domains) {
    domain.free = 0;
    domain.wholeCursor = domain.anyCursor = domain.firstCore;
  }
  for (Unit& unit : units) {
    const Assignment& was = previous[unit.id];
    WEFT_CHECK(was.app < sizeOf(apps), "the previous allocation names an unknown application");
    unit.before = was.app;
    unit.ranBefore = !was.idle;
    unit.kept = was.app != kNone && contains(demands[was.app].kept, unit.id);
    unit.owner = kNone;
    unit.idle = unit.spare = false;
    ++domains[unit.domain].free;
    if (was.app == kNone) continue;
    --nodes[unit.node].unheld;
    Core& core = cores[unit.core];
    if (!std::exchange(core.heldBefore, true) && core.pool != kNone) --pools[core.pool].unheld;
  }
  listHeld(/*kept=*/false);
  listHeld(/*kept=*/true);
}

// Puts the held units of the cores with, or without, a kept unit at the head of their lists.
void Worksheet::listHeld(bool kept) {
  for (int index = sizeOf(units) - 1; index >= 0; --index) {
    Unit& unit = units[index];
    if (unit.before == kNone) continue;
    const auto keptByIt = [&](const Unit& one) { return one.kept && one.before == unit.before; };
    if (std::ranges::any_of(unitsOf(cores[unit.core]), keptByIt) != kept) continue;
    App& app = apps[unit.before];
    unit.nextHeld = std::exchange(app.firstHeld, index);
    app.heldCursor = index;
    app.node = unit.node;
  }
}

}  // namespace weft::arbiter::allocation
