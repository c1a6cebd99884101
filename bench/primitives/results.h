#pragma once

#include <string>
#include <vector>

#include "batch.h"
#include "bench/report.h"

namespace weft::bench {

// Two CPUs are near if F is below this, which takes a shared last-level cache.
inline constexpr double kNearBelowNs = 200;

// Reports on `batches`, near and far apart. `systems` has the two forms of Weft, then the peers.
void addResults(Report& report, const std::vector<Batch>& batches,
                const std::vector<std::string>& systems);

}  // namespace weft::bench
