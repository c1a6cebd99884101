#include "bench/rounds.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "bench/interruption.h"

namespace weft::bench {

void runShuffledRounds(int rounds, std::size_t cases,
                       const std::function<void(std::size_t index)>& measure) {
  std::vector<std::size_t> order(cases);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(std::random_device{}());
  for (int round = 1; round <= rounds; ++round) {
    showProgress("round " + std::to_string(round) + " of " + std::to_string(rounds));
    std::shuffle(order.begin(), order.end(), random);
    for (const auto index : order) {
      throwIfInterrupted();
      measure(index);
    }
  }
  showProgress("");
}

void showProgress(const std::string& text) {
  if (::isatty(STDERR_FILENO) != 0) std::fprintf(stderr, "\r\033[K%s", text.c_str());
}

}  // namespace weft::bench
