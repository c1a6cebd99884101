#include "support/statistics.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace weft::support {

double percentile(Samples samples, double percent) {
  if (samples.empty()) return kNoValue;
  const auto count = static_cast<double>(samples.size());
  // 99.9 is not exact in binary; its error must not push a whole rank up to the next.
  const double rank = std::clamp(std::ceil(percent * count / 100 - 1e-6), 1.0, count);
  const auto chosen = samples.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
  std::nth_element(samples.begin(), chosen, samples.end());
  return *chosen;
}

double median(Samples samples) { return percentile(std::move(samples), 50); }

Figure summarize(Samples samples) {
  std::erase_if(samples, [](double sample) { return !std::isfinite(sample); });
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const std::size_t last = samples.size() - 1;
  return {.median = (samples[last / 2] + samples[last - last / 2]) / 2,
          .low = samples[last / 4],
          .high = samples[last - last / 4],
          .lowest = samples.front(),
          .highest = samples.back(),
          .samples = samples.size()};
}

Samples ratios(Samples numerators, const Samples& denominators) {
  WEFT_CHECK(numerators.size() == denominators.size(), "a ratio needs both samples of a round");
  for (std::size_t round = 0; round < numerators.size(); ++round) {
    numerators[round] /= denominators[round];
  }
  return numerators;
}

Samples ratios(Samples numerators, double denominator) {
  for (double& numerator : numerators) numerator /= denominator;
  return numerators;
}

}  // namespace weft::support
