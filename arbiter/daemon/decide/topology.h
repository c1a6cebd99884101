// Which CPUs share a physical core, a NUMA node or a socket.
#pragma once

#include <vector>

#include "arbiter/control.h"
#include "support/cpu_list.h"

namespace weft::arbiter {

// One hardware thread. `id` and `node` are the kernel's numbers; the others are labels, unique in
// the machine, that mean nothing but equality.
struct Cpu {
  int id = 0;
  int core = 0;
  int node = 0;
  int package = 0;
};

using Topology = std::vector<Cpu>;

// The `usable` CPUs by physical core, in the order of Status::cores.
std::vector<PhysicalCore> groupByCore(const Topology& topology, const support::CpuList& usable);

// The CPUs that stay unmanaged: those `configured` that are `usable`, or else the lowest usable.
support::CpuList chooseReserved(const support::CpuList& usable, const support::CpuList& configured);

}  // namespace weft::arbiter
