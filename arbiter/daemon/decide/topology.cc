#include "daemon/decide/topology.h"

#include <map>
#include <set>
#include <tuple>

#include "daemon/decide/cpu_math.h"
#include "support/error.h"

namespace weft::arbiter {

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
