#pragma once

#include <cstdint>
#include <optional>

#include "bench/vocabulary.h"
#include "testbed/testbed.h"

namespace weft::bench {

// One burst of load on an idle memcached, as seen from outside.
struct CoreCycle {
  // From the load's start until memcached has a CPU that the batch job has lost.
  std::optional<double> arrivalMs;
  // From the load's end until the batch job finishes a product on that core again.
  std::optional<double> returnMs;
  // While the core was granted: the batch workers' attempts to pin themselves to it, and the
  // products that they finished on it. Both 0 if the grant did not last.
  std::uint64_t pinAttempts = 0;
  std::uint64_t productsOnCore = 0;
  LoadResult replies;
};

// `testbed` runs Weft with an arbiter and a batch job.
CoreCycle runCoreCycle(Testbed& testbed, double rate);

}  // namespace weft::bench
