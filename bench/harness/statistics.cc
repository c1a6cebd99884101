#include "bench/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft::bench {

double percentile(Samples samples, double percent) {
  if (samples.empty()) return std::numeric_limits<double>::quiet_NaN();
  const auto count = static_cast<double>(samples.size());
  // 99.9 is not exact in binary; its error must not push a whole rank up to the next.
  const double rank = std::clamp(std::ceil(percent * count / 100 - 1e-6), 1.0, count);
  const auto chosen = samples.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
  std::nth_element(samples.begin(), chosen, samples.end());
  return *chosen;
}

double median(Samples samples) { return percentile(std::move(samples), 50); }

}  // namespace weft::bench
