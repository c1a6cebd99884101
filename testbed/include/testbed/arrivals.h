#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

namespace weft::testbed {

struct LoadStep {
  // Mean requests per second; 0 is a pause.
  double rate = 0;
  std::chrono::nanoseconds duration{};
};

// A rate that varies over time.
using LoadProfile = std::vector<LoadStep>;

std::chrono::nanoseconds durationOf(const LoadProfile& profile);

// How the time between two arrivals is distributed.
enum class Gaps {
  kExponential,
  // As in Facebook's ETC pool: a generalised Pareto distribution, which is burstier.
  kEtc,
};

// The inverse of the generalised Pareto distribution with location 0 and scale 1.
double paretoAt(double quantile, double shape);

// Generates random arrival times that follow a profile. The thread that sends a load owns it and is
// its only caller.
class Arrivals {
 public:
  Arrivals(LoadProfile profile, std::uint64_t seed, Gaps gaps = Gaps::kExponential)
      : profile_(std::move(profile)), random_(seed), gaps_(gaps) {}

  // The next arrival, as time since the profile's start; nothing after its end.
  std::optional<std::chrono::nanoseconds> next();

 private:
  double nextGap(double rate);

  LoadProfile profile_;
  std::mt19937_64 random_;
  Gaps gaps_;
  std::size_t step_ = 0;
  std::chrono::nanoseconds stepStart_{};
  std::chrono::duration<double> intoStep_{};
};

}  // namespace weft::testbed
