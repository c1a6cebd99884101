#include "testbed/cpu_split.h"

#include <algorithm>
#include <map>
#include <string>

#include "support/files.h"
#include "testbed/needs.h"

namespace weft::testbed {

support::CpuList CpuSplit::all() const {
  support::CpuList cpus;
  std::ranges::merge(clients, server, std::back_inserter(cpus));
  return cpus;
}

std::vector<support::CpuList> availableCores() {
  std::vector<support::CpuList> cores;
  std::map<std::string, std::size_t> indexBySiblings;
  for (const int cpu : support::getAffinity()) {
    const auto number = std::to_string(cpu);
    const auto siblings = support::readFile("/sys/devices/system/cpu/cpu" + number +
                                            "/topology/thread_siblings_list");
    const auto [entry, isNew] =
        indexBySiblings.try_emplace(siblings.value_or(number), cores.size());
    if (isNew) cores.emplace_back();
    cores[entry->second].push_back(cpu);
  }
  return cores;
}

CpuSplit splitCores(std::vector<support::CpuList> cores) {
  if (cores.size() == 1) {
    const support::CpuList threads = std::move(cores[0]);
    cores.clear();
    for (const int cpu : threads) cores.push_back({cpu});
  }
  CpuSplit split;
  for (std::size_t index = 0; index < cores.size(); ++index) {
    auto& side = 2 * index < cores.size() ? split.clients : split.server;
    side.insert(side.end(), cores[index].begin(), cores[index].end());
  }
  std::ranges::sort(split.clients);
  std::ranges::sort(split.server);
  return split;
}

support::CpuList spreadOver(const std::vector<support::CpuList>& cores, std::size_t count) {
  support::CpuList cpus;
  for (const support::CpuList& core : cores) {
    cpus.insert(cpus.end(), core.begin(), cores.size() >= count ? core.begin() + 1 : core.end());
  }
  std::ranges::sort(cpus);
  return {cpus.end() - static_cast<std::ptrdiff_t>(count), cpus.end()};
}

CpuSplit splitCpus() {
  requireCpus(2);
  return splitCores(availableCores());
}

}  // namespace weft::testbed
