// For gdb, `debuggee states` holds a user thread in each state for a minute.
// For perf, `debuggee work` computes and yields on two user threads for a moment.

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <ctime>
#include <string_view>

#include "weft/weft.h"

using namespace std::chrono_literals;

[[gnu::noinline]] void waitForSignal() { weft::block(); }

[[gnu::noinline]] int parkWith(int answer) {
  waitForSignal();
  return answer;
}

[[gnu::noinline]] void readFromPipe() {
  int ends[2];
  if (::pipe(ends) != 0) return;
  std::byte buffer[1];
  std::ignore = weft::Descriptor::adopt(ends[0]).value.read(buffer);
}

[[gnu::noinline]] void keepYielding() {
  for (;;) weft::yield();
}

[[gnu::noinline]] void keepTheCore() {
  std::puts("ready");
  std::fflush(stdout);
  ::sleep(60);
  ::_exit(1);
}

namespace {

template <typename Function>
void start(const char* name, Function function) {
  weft::createThreadOrWait([=] {
    weft::setThreadName(name);
    function();
  });
}

void holdStates() {
  while (weft::currentCore() != 1) weft::sleep(1ms);
  start("sleepy\033[2J", [] { parkWith(42); });
  start("reader", readFromPipe);
  // The core looks for threads to park during each of these.
  for (int review = 0; review < 10; ++review) weft::sleep(1ms);
  start("yielder", keepYielding);
  static std::atomic<bool> hasBlocked = false;
  start("waiter", [] {
    hasBlocked = true;
    waitForSignal();
  });
  while (!hasBlocked) weft::yield();
  start("late", [] {});
  keepTheCore();
}

}  // namespace

[[gnu::noinline]] void innerWork() {
  // The call gives the function a frame, which a leaf lacks.
  weft::yield();
  for (int round = 0; round < 50; ++round) asm volatile("");
}

[[gnu::noinline]] void outerWork() {
  while (std::clock() < CLOCKS_PER_SEC / 3) {
    for (int round = 0; round < 10'000; ++round) innerWork();
  }
}

int main(int argc, char** argv) {
  weft::Config config = weft::Config::fromEnvironment();
  config.socket = "none";
  config.minCores = config.maxCores = 1;
  weft::run(config, [&] {
    if (argc > 1 && std::string_view(argv[1]) == "states") return holdStates();
    start("second", outerWork);
    outerWork();
  });
}
