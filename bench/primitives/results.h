#pragma once

#include <string>
#include <vector>

#include "bench/report.h"

namespace weft::bench {

// One batch of one case, with the floors that were measured next to it.
struct Batch {
  std::string system;
  std::string caseName;
  double value = 0;
  double storeFloor = 0;
  double switchFloor = 0;
};

// Two CPUs are near if F is below this, which takes a shared last-level cache.
inline constexpr double kNearBelowNs = 200;

// The numbers of other blocked threads in Figure 7.9. Up to 38 can keep their slots.
inline constexpr int kOtherThreads[] = {8, 16, 24, 38, 55};
std::string crowdedSignalName(int others, bool restless);

// Reports on `batches`, near and far apart. The first of `systems` is Weft.
void addResults(Report& report, const std::vector<Batch>& batches,
                const std::vector<std::string>& systems);

}  // namespace weft::bench
