#pragma once

#include "testbed/cpu_split.h"

namespace weft::bench {

// Two CPUs for a server that needs a second thread running, with that of its main thread last. If
// the server has only one CPU, the other is one of the clients'.
inline support::CpuList twoServerCpus(const testbed::CpuSplit& cpus) {
  return {cpus.server.size() > 1 ? cpus.server.front() : cpus.clients.back(), cpus.server.back()};
}

}  // namespace weft::bench
