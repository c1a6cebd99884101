#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace weft::testbed {

// Draws ranks from 0 to `count` - 1, where rank r is as likely as (r + 1) to the power of
// -`exponent`. Whoever makes a load owns it. It never changes, so any thread may call it.
class Zipf {
 public:
  Zipf(std::uint32_t count, double exponent) : cumulative_(count) {
    double sum = 0;
    for (std::uint32_t rank = 0; rank < count; ++rank) {
      cumulative_[rank] = sum += std::pow(rank + 1.0, -exponent);
    }
  }

  // `quantile` is from 0 to 1.
  std::uint32_t rankAt(double quantile) const {
    const auto found =
        std::lower_bound(cumulative_.begin(), cumulative_.end() - 1, quantile * cumulative_.back());
    return static_cast<std::uint32_t>(found - cumulative_.begin());
  }

  template <typename Random>
  std::uint32_t operator()(Random& random) const {
    return rankAt(std::uniform_real_distribution<double>()(random));
  }

 private:
  std::vector<double> cumulative_;
};

}  // namespace weft::testbed
