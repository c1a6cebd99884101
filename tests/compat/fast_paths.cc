// fast_paths create|signal|yield: repeats one operation on one core, for callgrind to count its
// instructions. It prints how many times it did so.

#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

#include "weft/weft.h"

namespace {

constexpr int kRepetitions = 20'000;

// How often a core reads the clock depends on how fast time passes. So time stands still for the
// kernel thread that is being counted, which makes the count the same on any machine.
thread_local bool clockIsStopped = false;
thread_local timespec lastTime;

template <typename Operation>
void count(Operation operation) {
  clockIsStopped = true;
  // The first calls allocate stacks.
  for (int index = 0; index < 1000; ++index) operation();
  CALLGRIND_TOGGLE_COLLECT;
  for (int index = 0; index < kRepetitions; ++index) operation();
  CALLGRIND_TOGGLE_COLLECT;
  clockIsStopped = false;
}

// A thread is created, runs and ends.
void countCreations() {
  count([] {
    if (!weft::createThread([] {})) std::abort();
    weft::yield();
  });
}

// Two threads wake each other.
void countSignals() {
  bool done = false;
  const weft::ThreadId partner = weft::createThreadOrWait([&done, first = weft::thisThread()] {
    while (weft::block() && !done) weft::signal(first);
  });
  count([&] {
    weft::signal(partner);
    weft::block();
  });
  done = true;
  weft::signal(partner);
  weft::join(partner);
}

// Two threads yield to each other.
void countYields() {
  bool done = false;
  const weft::ThreadId partner = weft::createThreadOrWait([&done] {
    while (!done) weft::yield();
  });
  count([] { weft::yield(); });
  done = true;
  weft::join(partner);
}

}  // namespace

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (!clockIsStopped && ::syscall(SYS_clock_gettime, clock, &lastTime) != 0) return -1;
  *time = lastTime;
  return 0;
}

int main(int argc, char** argv) {
  const std::string_view name = argc == 2 ? argv[1] : "";
  if (name != "create" && name != "signal" && name != "yield") {
    std::fputs("usage: fast_paths create|signal|yield\n", stderr);
    return 2;
  }
  weft::run({.socket = "none", .minCores = 1, .maxCores = 1}, [&] {
    while (weft::currentCore() != 1) weft::sleep(std::chrono::milliseconds(1));
    (name == "create" ? countCreations : name == "signal" ? countSignals : countYields)();
  });
  std::printf("%d\n", kRepetitions);
}
