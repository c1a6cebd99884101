// The steady load of gets that several experiments share, sized to the server's CPUs.
#pragma once

#include "bench/vocabulary.h"
#include "testbed/workload.h"

namespace weft::bench {

// Requests per second in all: the flag --rate, for each of the server's CPUs. Throws if it is out
// of range.
double chosenRate();

Workload plainGets();

// Facebook's ETC mix of sizes and gaps, with 3% sets, sized for the server's CPUs. For a quick run
// it has few keys.
Workload etcMix(bool quick);

}  // namespace weft::bench
