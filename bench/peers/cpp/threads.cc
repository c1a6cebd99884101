// The cases on std::thread. glibc pools the stacks.

#include <pthread.h>

#include <condition_variable>
#include <thread>

#include "cases.h"

namespace weft::peers {
namespace {

// The stacks of more would not fit in glibc's pool.
constexpr int kBacklog = 4;

// Left to itself, the kernel may queue the child behind its spinning creator for milliseconds.
double create(const Run& run) {
  pinTo({run.cpuA});
  cpu_set_t cpus{};
  CPU_SET(run.cpuB, &cpus);
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
  ::pthread_setattr_default_np(&attributes);

  support::Samples samples;
  Stamp started;
  for (const auto end = Clock::now() + run.duration; Clock::now() < end;) {
    const auto start = Clock::now();
    std::thread child([&] { started.set(); });
    samples.push_back(nanoseconds(started.await() - start));
    child.join();
    spinFor(kPause);
  }
  return support::median(samples);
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
