#include "support/interruption.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <thread>

namespace weft::support {
namespace {

std::atomic<int> pendingSignal = 0;

void dieIfInterrupted() {
  if (pendingSignal == 0) return;
  std::fflush(stdout);
  std::signal(pendingSignal, SIG_DFL);
  std::raise(pendingSignal);
}

}  // namespace

void runInterruptibly(const std::function<void()>& body) {
  struct sigaction action = {};
  action.sa_handler = [](int number) { pendingSignal = number; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction previous = {};
    ::sigaction(number, &action, &previous);
    if (number == SIGHUP && previous.sa_handler == SIG_IGN) std::signal(number, SIG_IGN);  // nohup
  }
  try {
    body();
  } catch (...) {
    dieIfInterrupted();
    throw;
  }
  dieIfInterrupted();
}

void throwIfInterrupted() {
  if (pendingSignal != 0) throw std::runtime_error("interrupted");
}

void sleepFor(Clock::duration duration) {
  waitUntil([] { return false; }, duration, std::chrono::milliseconds(100));
}

bool waitUntil(const std::function<bool()>& condition, Clock::duration timeout,
               Clock::duration period) {
  const auto deadline = Clock::now() + timeout;
  for (;;) {
    throwIfInterrupted();
    if (condition()) return true;
    const auto left = deadline - Clock::now();
    if (left <= Clock::duration::zero()) return false;
    std::this_thread::sleep_for(std::min(left, period));
  }
}

}  // namespace weft::support
