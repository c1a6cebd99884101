#include "sched/scheduler_ref.h"

#include <algorithm>
#include <stdexcept>
#include <thread>

namespace weft::detail {
namespace {

// A user thread keeps the scheduler alive by existing; plain kernel threads sign in here. All three
// are sequentially consistent: either withdraw() sees a visitor, or the visitor sees its change.
std::atomic<Scheduler*> running{nullptr};
std::atomic<bool> accepting{false};
std::atomic<int> visitors{0};

// Nobody counts threads in one place, which would cost each of them a cache miss, so stopping
// polls. The delay is in proportion to the wait so far.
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

Scheduler* SchedulerRef::enter() noexcept {
  visitors.fetch_add(1);
  return running.load();
}

void SchedulerRef::leave() noexcept { visitors.fetch_sub(1); }

Scheduler& SchedulerRef::requireOutside() const {
  if (scheduler_ == nullptr || !accepting.load()) {
    throw std::logic_error(
        "no Weft runtime is running; call this within weft::run() or while a weft::Runtime exists");
  }
  return *scheduler_;
}

void SchedulerRef::publish(Scheduler& scheduler) {
  running.store(&scheduler);
  accepting.store(true);
}

void SchedulerRef::withdraw(Scheduler& scheduler) {
  const auto hasThreads = [&] { return scheduler.hasThreads(); };
  waitWhile(hasThreads);
  accepting.store(false);
  // A visitor may have been creating a thread at that moment.
  awaitVisitors();
  waitWhile(hasThreads);
  running.store(nullptr);
  awaitVisitors();
}

void SchedulerRef::forgetAfterFork() noexcept {
  running.store(nullptr);
  accepting.store(false);
  visitors.store(0);
}

}  // namespace weft::detail
