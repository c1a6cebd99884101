// A pipeline on user threads: one deals out ranges through a channel, and several count the primes
// in them. With --whole_cores it runs under the policy of whole_cores_policy.h.

#include <weft/weft.h>

#include <cstdio>
#include <string_view>
#include <vector>

#include "whole_cores_policy.h"

namespace {

constexpr int kLimit = 2'000'000;
constexpr int kRange = 200;

bool isPrime(int number) {
  for (int divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number >= 2;
}

int countPrimes() {
  weft::Channel<int> ranges(64);
  std::vector<weft::Future<int>> counters(8);
  for (auto& counter : counters) {
    counter = weft::async([&ranges] {
      int primes = 0;
      while (const auto first = ranges.receive()) {
        for (int number = *first; number < *first + kRange; ++number) primes += isPrime(number);
        weft::yield();
      }
      return primes;
    });
  }
  for (int first = 0; first < kLimit; first += kRange) ranges.send(first);
  ranges.close();

  int primes = 0;
  for (auto& counter : counters) primes += counter.get();
  std::printf("%d primes below %d, with %zu cores at the end\n", primes, kLimit,
              weft::heldCores().size());
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  weft::Config config = weft::Config::fromEnvironment();
  if (argc > 1 && std::string_view(argv[1]) == "--whole_cores") {
    config.policy = std::make_shared<WholeCoresPolicy>(4);
  }
  return weft::run(config, countPrimes);
} catch (const std::exception& error) {
  std::fprintf(stderr, "count_primes: %s\n", error.what());
  return 1;
}
