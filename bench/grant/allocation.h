#pragma once

#include "bench/vocabulary.h"

namespace weft::bench {

// Times `count` allocations, in µs, for 64 applications on 4 sockets of 32 cores with 2 threads
// each. Before each, one application changes its request; together they want about twice what there
// is. If `constrained`, a quarter each set noSharedCores, singleNUMAOnly and both.
Samples timeAllocations(int count, bool constrained);

}  // namespace weft::bench
