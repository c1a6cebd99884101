// weft-peer-cpp: std::thread and Boost.Fiber as peers. ../README.md defines the cases.

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "cases.h"
#include "support/text.h"

namespace weft::peers {
namespace {

constexpr const char* kUsage =
    "usage: weft-peer-cpp thread|fiber create|notify|yield|null-yield|fan-out|chain "
    "CPU_A CPU_B MILLISECONDS";

int parse(const std::string& text, int lowest, int highest) {
  const int value = support::parseNumber<int>(text).value_or(-1);
  if (value < lowest || value > highest) throw std::runtime_error(kUsage);
  return value;
}

double measure(const std::vector<std::string>& words) {
  if (words.size() != 6 || (words[1] != "thread" && words[1] != "fiber")) {
    throw std::runtime_error(kUsage);
  }
  const Run run{words[2], parse(words[3], 0, support::kCpuNumberLimit),
                parse(words[4], 0, support::kCpuNumberLimit),
                std::chrono::milliseconds(parse(words[5], 1, 600'000))};
  pinTo({std::min(run.cpuA, run.cpuB), std::max(run.cpuA, run.cpuB)});
  if (support::getAffinity().size() != 2)
    throw std::runtime_error("give two different, usable CPUs");
  const auto figure = words[1] == "thread" ? runWithThreads(run) : runWithFibers(run);
  if (!figure) throw std::runtime_error(kUsage);
  if (std::isnan(*figure)) throw std::runtime_error("no sample was valid; run it for longer");
  return *figure;
}

}  // namespace
}  // namespace weft::peers

int main(int argc, char** argv) {
  int status = 0;
  try {
    std::printf("%.4f\n", weft::peers::measure({argv, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft-peer-cpp: %s\n", error.what());
    status = 2;
  }
  // The case's threads are still running.
  std::fflush(stdout);
  std::_Exit(status);
}
