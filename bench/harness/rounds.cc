#include "bench/rounds.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "bench/experiment.h"
#include "bench/progress.h"

namespace weft::bench {

void runShuffledRounds(int rounds, std::size_t cases,
                       const std::function<void(std::size_t index)>& measure) {
  std::vector<std::size_t> order(cases);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(std::random_device{}());
  const auto start = Clock::now();
  double done = 0;
  for (int round = 1; round <= rounds; ++round) {
    std::shuffle(order.begin(), order.end(), random);
    for (const auto index : order) {
      showProgress("round " + std::to_string(round) + " of " + std::to_string(rounds),
                   done++ / rounds / static_cast<double>(cases), start);
      throwIfInterrupted();
      measure(index);
    }
  }
  showProgress("");
}

std::string Effort::describe(const std::string& order) const {
  auto text = std::to_string(rounds) + (rounds == 1 ? " round" : " rounds");
  if (length > Clock::duration::zero()) {
    text += " of " + formatNumber(Seconds(length).count(), 2) + " s";
  }
  return text + " in " + order + " order.";
}

}  // namespace weft::bench
