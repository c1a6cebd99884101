#include "bench/steal_log.h"

#include <algorithm>

namespace weft::bench {

int StealLog::marked() const {
  return static_cast<int>(std::ranges::count_if(rounds, &Steal::spoilsTail));
}

std::string StealLog::describeRounds() const {
  std::string text;
  for (const Steal& steal : rounds) {
    if (!text.empty()) text += ' ';
    text.append(formatNumber(steal.percent(), 1)).append(steal.spoilsTail() ? "*" : "");
  }
  return text;
}

StealLog repeatSpoiledRounds(int rounds, int mostRepeats,
                             const std::function<Steal(int round)>& measure) {
  StealLog log;
  for (int round = 0; round < rounds; ++round) {
    Steal steal = measure(round);
    for (; steal.spoilsTail() && log.repeated < mostRepeats; ++log.repeated) steal = measure(round);
    log.rounds.push_back(steal);
  }
  return log;
}

}  // namespace weft::bench
