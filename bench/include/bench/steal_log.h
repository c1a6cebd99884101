// Keeps a hypervisor's steal out of the figures where that is possible, and visible where it is
// not.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/vocabulary.h"
#include "testbed/cpu_time.h"

namespace weft::bench {

// The steal in each round of one comparison. It is a plain value.
struct StealLog {
  // One entry for each round whose measurements were kept.
  std::vector<Steal> rounds;
  // How many measurements of a round were thrown away and made again.
  int repeated = 0;

  // How many rounds were kept although steal spoiled them.
  int marked() const;
  // Each round's percentage, with a star on the marked ones: "0.0 0.2 1.4*".
  std::string describeRounds() const;
};

// Calls `measure` with each round's number, from 0, and expects the steal during that call. If the
// steal spoiled the round, calls it again with the same number, and `measure` must replace what it
// found before. All rounds together get at most `mostRepeats` such calls.
StealLog repeatSpoiledRounds(int rounds, int mostRepeats,
                             const std::function<Steal(int round)>& measure);

}  // namespace weft::bench
