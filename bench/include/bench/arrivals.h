#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

namespace weft::bench {

struct LoadStep {
  // Mean requests per second; 0 is a pause.
  double rate = 0;
  std::chrono::nanoseconds duration{};
};

// A rate that varies over time.
using LoadProfile = std::vector<LoadStep>;

std::chrono::nanoseconds durationOf(const LoadProfile& profile);

// A Poisson process that follows a profile.
class Arrivals {
 public:
  Arrivals(LoadProfile profile, std::uint64_t seed) : profile_(std::move(profile)), random_(seed) {}

  // The next arrival, as time since the profile's start; nothing after its end.
  std::optional<std::chrono::nanoseconds> next();

 private:
  LoadProfile profile_;
  std::mt19937_64 random_;
  std::size_t step_ = 0;
  std::chrono::nanoseconds stepStart_{};
  std::chrono::duration<double> intoStep_{};
};

}  // namespace weft::bench
