// The cases on std::thread. glibc pools the stacks.

#include <condition_variable>
#include <thread>

#include "cases.h"

namespace weft::peers {
namespace {

// The stacks of more would not fit in glibc's pool.
constexpr int kBacklog = 4;

// Pinning the child would cost more than creating it, so the kernel places it, and the rare sample
// in which it chose the creator's core is dropped.
double create(const Run& run) {
  bench::Samples samples;
  Stamp started;
  for (const auto end = Clock::now() + run.duration; Clock::now() < end;) {
    const int creatorCpu = ::sched_getcpu();
    int childCpu = -1;
    const auto start = Clock::now();
    std::thread child([&] {
      started.set();
      childCpu = ::sched_getcpu();
    });
    const auto latency = started.await() - start;
    child.join();
    if (childCpu != creatorCpu) samples.push_back(nanoseconds(latency));
    spinFor(kPause);
  }
  return bench::median(samples);
}

double notify(const Run& run) {
  static NotifyCase<std::mutex, std::condition_variable> pair;
  pinTo({run.cpuB});
  std::thread([] { pair.waitForever(); }).detach();
  pinTo({run.cpuA});
  return pair.measure(run.duration);
}

double yield(const Run& run, int threads) {
  pinTo({run.cpuA});
  if (threads == 2) {
    std::thread([] {
      for (;;) std::this_thread::yield();
    }).detach();
  }
  return nanosecondsPerCall(run.duration, std::this_thread::yield) / threads;
}

void extendChain(Completions* completions) {
  std::thread(extendChain, completions).detach();
  completions->add();
}

double chain(const Run& run) {
  static Completions completions(run);
  for (int index = 0; index < 2 * kChainsPerCore; ++index) {
    std::thread(extendChain, &completions).detach();
  }
  std::this_thread::sleep_for(run.duration);
  return completions.millionsPerSecond();
}

}  // namespace

std::optional<double> runWithThreads(const Run& run) {
  if (run.name == "create") return create(run);
  if (run.name == "notify") return notify(run);
  if (run.name == "yield") return yield(run, 2);
  if (run.name == "null-yield") return yield(run, 1);
  if (run.name == "chain") return chain(run);
  if (run.name != "fan-out") return std::nullopt;
  const auto spawn = [](auto child) { std::thread(child).detach(); };
  return fanOut(run, kBacklog, spawn, std::this_thread::yield);
}

}  // namespace weft::peers
