#include "daemon/os/load_topology.h"

#include <hwloc.h>

#include <memory>

#include "support/error.h"

namespace weft::arbiter {

Topology loadTopology(const std::string& synthetic) {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) support::throwErrno("cannot start hwloc");
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine,
                                                                          hwloc_topology_destroy);
  // The daemon's own cpuset shrinks with the unmanaged set.
  hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // This component would run the daemon on each CPU in turn, granted ones included.
  hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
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

}  // namespace weft::arbiter
