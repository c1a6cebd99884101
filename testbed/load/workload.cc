#include "testbed/workload.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "testbed/zipf.h"

namespace weft::testbed {
namespace {

// memcached's limits, by default.
constexpr double kLongestKey = 250;
constexpr double kLargestValue = 1'000'000;

std::uint32_t etcKeyBytes(double quantile) {
  // A generalised extreme value distribution.
  constexpr double kLocation = 30.7984;
  constexpr double kScale = 8.20449;
  constexpr double kShape = 0.078688;
  const double bytes = kLocation + kScale * (std::pow(-std::log(quantile), -kShape) - 1) / kShape;
  return std::lround(std::clamp(bytes, 1.0, kLongestKey));
}

std::uint32_t etcValueBytes(double quantile) {
  // The shares of the sizes from 0 to 14. The rest follow a generalised Pareto distribution.
  constexpr std::array kSmallShares = {0.00536, 0.00047, 0.17820, 0.09239, 0.00018,
                                       0.02740, 0.00065, 0.00606, 0.00023, 0.00837,
                                       0.00837, 0.08989, 0.00092, 0.00326, 0.01980};
  constexpr double kScale = 214.476;
  constexpr double kShape = 0.348238;
  double below = 0;
  for (std::uint32_t bytes = 0; bytes < kSmallShares.size(); ++bytes) {
    below += kSmallShares[bytes];
    if (quantile < below) return bytes;
  }
  const double excess = kScale * paretoAt((quantile - below) / (1 - below), kShape);
  return std::lround(std::min(kSmallShares.size() + excess, kLargestValue));
}

}  // namespace

ItemSize etcSize(double quantile) {
  // A key's size is independent of its value's, so neighbouring quantiles must scatter.
  const double scattered = std::fmod(quantile * 1e9 * std::numbers::phi, 1);
  return {etcKeyBytes(scattered), etcValueBytes(quantile)};
}

ItemSize twoSizes(double quantile) { return {0, quantile < 0.99 ? 100U : 100'000U}; }

ItemSize zipfianSize(double quantile) {
  static const Zipf ranks(1000, 1.5);
  return {0, 100 * (ranks.rankAt(quantile) + 1)};
}

}  // namespace weft::testbed
