#pragma once

#include <string>
#include <vector>

#include "bench/plot.h"
#include "bench/vocabulary.h"
#include "testbed/placement.h"

namespace weft::bench {

// What Weft is held to: usually a ratio to a rival in the same run.
struct Target {
  enum class Bound { kAtMost, kAtLeast };

  std::string name;
  Figure measured;
  Bound bound = Bound::kAtMost;
  double limit = 0;

  // By the median. False if nothing was measured.
  bool isMet() const {
    return bound == Bound::kAtMost ? measured.median <= limit : measured.median >= limit;
  }
};

inline Target atMost(std::string name, const Figure& measured, double limit) {
  return {std::move(name), measured, Target::Bound::kAtMost, limit};
}

inline Target atLeast(std::string name, const Figure& measured, double limit) {
  return {std::move(name), measured, Target::Bound::kAtLeast, limit};
}

// What an experiment found.
struct Report {
  std::vector<Table> tables;
  std::vector<Target> targets;
  std::vector<Plot> plots;
  // Sentences on the method, and on whatever could not be measured.
  std::vector<std::string> notes;
};

// For an experiment whose generator asks for real-time priority.
inline void noteIfNotRealTime(Report& report) {
  if (mayUseRealTime()) return;
  report.notes.emplace_back(
      "Real-time priority was refused, so latencies include the generator's waits for its CPU.");
}

}  // namespace weft::bench
