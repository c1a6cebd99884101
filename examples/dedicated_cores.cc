// Uses the arbiter without the runtime: two plain threads count for a second, on dedicated cores.
//
//   dedicated_cores [SOCKET]
#include <weft/arbiter/client.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <thread>
#include <vector>

namespace {

void count(weft::arbiter::CoreSource& cores) {
  while (const auto grant = cores.blockUntilCoreAvailable()) {
    unsigned long long turns = 0;
    // Call mustReleaseCore() at least every few milliseconds, or the arbiter takes the core by
    // force.
    while (!cores.mustReleaseCore()) ++turns;
    std::printf("counted to %llu on CPU %d\n", turns, grant->cpu);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr int kThreads = 2;
  weft::arbiter::ClientOptions options;
  if (argc > 1) options.socket = argv[1];
  const auto cores = weft::arbiter::connect(options);

  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(count, std::ref(*cores));

  weft::arbiter::CoreRequest request;
  request.coresByPriority[weft::arbiter::kDefaultPriority] = kThreads;
  cores->setRequestedCores(request);

  std::this_thread::sleep_for(std::chrono::seconds(1));
  cores->shutdown();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
