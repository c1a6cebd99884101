// runtime_probe: an application of the runtime. SIGUSR1 turns its load on or off. On SIGTERM it
// prints the CPUs of the cores on which the load ran, and exits.
#include <sched.h>
#include <weft/weft.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>

#include "support/cpu_list.h"

namespace {

using namespace std::chrono_literals;

// Each is always runnable, so together they overload every core of the guest.
constexpr int kChains = 24;

std::atomic<bool> loaded = false;
std::atomic<bool> stopping = false;
std::atomic<int> chains = 0;
std::array<std::atomic<bool>, CPU_SETSIZE> ranOn{};

// Works a little and leaves the rest to a new thread, which the policy places.
void link() {
  while (loaded && !stopping) {
    const auto until = std::chrono::steady_clock::now() + 200us;
    while (std::chrono::steady_clock::now() < until) {
#ifdef __x86_64__
      // An emulator takes this as the cue to run its next CPU.
      __builtin_ia32_pause();
#endif
    }
    if (weft::currentCore() != weft::kSharedCore) ranOn.at(::sched_getcpu()) = true;
    if (weft::createThread([] { link(); })) return;
    weft::yield();
  }
  --chains;
}

int serve() {
  while (!stopping || chains > 0) {
    while (loaded && !stopping && chains < kChains && weft::createThread([] { link(); })) ++chains;
    weft::sleep(100ms);
  }
  weft::support::CpuList cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (ranOn[cpu]) cpus.push_back(cpu);
  }
  std::puts(weft::support::formatCpuList(cpus).c_str());
  return 0;
}

}  // namespace

int main() try {
  std::signal(SIGUSR1, [](int) { loaded = !loaded; });
  std::signal(SIGTERM, [](int) { stopping = true; });
  return weft::run(weft::Config::fromEnvironment(), serve);
} catch (const std::exception& error) {
  std::fprintf(stderr, "runtime_probe: %s\n", error.what());
  return 1;
}
