#pragma once

#include <vector>

#include "support/cpu_list.h"

namespace weft::testbed {

// The CPUs of a server, and those of the clients that load it over loopback.
struct CpuSplit {
  // These include the lowest CPU, which an arbiter keeps unmanaged.
  support::CpuList clients;
  support::CpuList server;

  support::CpuList all() const;
};

// Halves the caller's CPUs, since a request costs its client about as much as its server. Throws
// Unavailable if there is only one.
CpuSplit splitCpus();

// Halves `cores`, each the list of its hyperthreads, in order of their lowest CPU. The clients get
// the odd core, and the sides share one only if it is the only one.
CpuSplit splitCores(std::vector<support::CpuList> cores);

// One CPU from each of the last `count` of `cores`; if they are too few, the last CPUs. There must
// be enough CPUs.
support::CpuList spreadOver(const std::vector<support::CpuList>& cores, std::size_t count);

// The caller's CPUs by physical core.
std::vector<support::CpuList> availableCores();

}  // namespace weft::testbed
