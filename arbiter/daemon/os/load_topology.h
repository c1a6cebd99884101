// Reads the machine's topology through hwloc.
#pragma once

#include <string>

#include "daemon/decide/topology.h"

namespace weft::arbiter {

// The online CPUs of this machine, or those of an hwloc synthetic description such as
// "package:2 numa:1 core:4 pu:2". Throws std::runtime_error.
Topology loadTopology(const std::string& synthetic = "");

}  // namespace weft::arbiter
