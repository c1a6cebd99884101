#include "daemon/isolate/isolation.h"

#include <stdexcept>

namespace weft::arbiter {

// Without this, restore() would take a thread that its owner has unpinned for the victim of a
// crash.
Isolation::~Isolation() { cpusets_.affinities().forgetUnpinned(); }

// Any of the process's threads will do, since a server may pin some of them to CPUs of their own.
void Isolation::requireAffinityFor(pid_t pid, const CpuList& cpus) const {
  CpuList lacking = cpus;
  bool exists = false;
  for (const pid_t tid : threadIdsOf(pid)) {
    const CpuList affinity = hierarchy_.affinityOf(tid);
    exists |= !affinity.empty();
    lacking = without(lacking, affinity);
    if (lacking.empty()) return;
  }
  if (!exists) return;
  throw std::runtime_error("the process's affinity leaves out CPU " +
                           support::formatCpuList(lacking) +
                           ", which it could be granted; start it without taskset, numactl or "
                           "CPUAffinity=, or add those CPUs to the arbiter's reserved_cpus");
}

std::string Isolation::addApp(pid_t pid) {
  const auto present = hierarchy_.groupOf(pid);
  if (!present) throw std::runtime_error(kGroupUnknown);
  // An affinity shows only the CPUs that the cpuset has now, and that may lack the granted ones.
  const CpuList grantable = cpusets_.grantable();
  const CpuList visible = common(grantable, hierarchy_.effectiveCpus(*present));
  requireAffinityFor(pid, visible);
  std::string group = placeApp(pid);
  if (visible == grantable) return group;

  Cpuset& rest = cpusets_.find(group + "/rest");
  try {
    cpusets_.setExtraCpus(rest, grantable);
    requireAffinityFor(pid, grantable);
    cpusets_.setExtraCpus(rest, {});
  } catch (...) {
    removeApp(group);
    throw;
  }
  return group;
}

}  // namespace weft::arbiter
