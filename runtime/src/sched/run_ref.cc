#include "sched/run_ref.h"

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "os/fork_registry.h"
#include "support/sanitizer_edges.h"

namespace weft::detail {
namespace {

// The runtime cannot stop while it has a user thread, so only a plain kernel thread has to count
// itself in `visitors`. All three are sequentially consistent: either withdraw() sees the visitor,
// or the visitor sees what withdraw() has changed.
std::atomic<Placer*> running{nullptr};
std::atomic<bool> accepting{false};
std::atomic<int> visitors{0};

// Threads are counted per core, because one shared count would cost each of them a cache miss. So
// no thread knows that it is the last, and stopping has to poll. The delay grows with the wait.
template <typename Condition>
void waitWhile(Condition condition) {
  using namespace std::chrono_literals;
  for (Nanoseconds delay = 20us; condition(); delay = std::min<Nanoseconds>(delay * 5 / 4, 100ms)) {
    std::this_thread::sleep_for(delay);
  }
}

void awaitVisitors() {
  for (Backoff backoff; visitors.load() != 0;) backoff.pause();
}

}  // namespace

Placer* RunRef::enter() noexcept {
  visitors.fetch_add(1);
  Placer* const placer = running.load();
  support::noteAcquire(&running);
  return placer;
}

void RunRef::leave() noexcept {
  support::noteRelease(&visitors);
  visitors.fetch_sub(1);
}

Placer& RunRef::requireOutside() const {
  if (placer_ == nullptr || !accepting.load()) {
    throw std::logic_error(
        "no Weft runtime is running; call this within weft::run() or while a weft::Runtime exists");
  }
  return *placer_;
}

void RunRef::publish(Placer& placer) {
  atForkInChild(ForkStep::kRun, [] {
    running.store(nullptr);
    accepting.store(false);
    visitors.store(0);
  });
  support::noteRelease(&running);
  running.store(&placer);
  accepting.store(true);
}

void RunRef::withdraw(Placer& placer) {
  const auto hasThreads = [&] { return placer.hasThreads(); };
  waitWhile(hasThreads);
  accepting.store(false);
  // A visitor may have been creating a thread at that moment.
  awaitVisitors();
  waitWhile(hasThreads);
  running.store(nullptr);
  awaitVisitors();
  support::noteAcquire(&visitors);
}

}  // namespace weft::detail
