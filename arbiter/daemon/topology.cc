#include "daemon/topology.h"

#include <hwloc.h>

#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "daemon/cpu_math.h"
#include "support/error.h"

namespace weft::arbiter {

Topology loadTopology(const std::string& synthetic) {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) support::throwErrno("cannot start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine,
                                                                          hwloc_topology_destroy);
  // The daemon's own cpuset shrinks with the unmanaged set, and it must not visit granted cores.
  hwloc_topology_set_flags(
      machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if ((!synthetic.empty() && hwloc_topology_set_synthetic(machine, synthetic.c_str()) != 0) ||
      hwloc_topology_load(machine) != 0) {
    support::throwErrno("cannot read the machine's topology");
  }

  Topology topology;
  hwloc_obj_t pu = nullptr;
  while ((pu = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_PU, pu)) != nullptr) {
    const hwloc_obj* core = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_CORE, pu);
    const hwloc_obj* package = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_PACKAGE, pu);
    topology.push_back({.id = static_cast<int>(pu->os_index),
                        .core = hwloc_bitmap_first((core != nullptr ? core : pu)->cpuset),
                        .node = hwloc_bitmap_first(pu->nodeset),
                        .package = package != nullptr ? hwloc_bitmap_first(package->cpuset) : -1});
  }
  return topology;
}

std::vector<PhysicalCore> groupByCore(const Topology& topology, const CpuList& usable) {
  std::set<int> packages;
  std::map<std::tuple<int, int, int>, std::set<int>> siblings;
  for (const Cpu& cpu : topology) {
    packages.insert(cpu.package);
    if (contains(usable, cpu.id)) siblings[{cpu.package, cpu.node, cpu.core}].insert(cpu.id);
  }
  std::vector<PhysicalCore> cores;
  for (const auto& [place, cpus] : siblings) {
    const auto socket = std::distance(packages.begin(), packages.find(std::get<0>(place)));
    cores.push_back({static_cast<int>(socket), std::get<1>(place), {cpus.begin(), cpus.end()}});
  }
  return cores;
}

CpuList chooseReserved(const CpuList& usable, const CpuList& configured) {
  WEFT_CHECK(!usable.empty(), "a running machine has a CPU");
  const CpuList reserved = common(usable, configured);
  return reserved.empty() ? CpuList{usable.front()} : reserved;
}

}  // namespace weft::arbiter
