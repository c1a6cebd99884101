// The cases on Boost.Fiber, with pooled stacks and work stealing that polls instead of sleeping.

#include <boost/fiber/algo/work_stealing.hpp>
#include <boost/fiber/condition_variable.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>
#include <deque>
#include <thread>
#include <vector>

#include "cases.h"

namespace weft::peers {
namespace {

namespace fibers = boost::fibers;

constexpr int kBacklog = 128;

// Allocates fibers' stacks, since Boost's own pooled allocator is not thread-safe. It has a cache
// for each kernel thread, and moves stacks between the caches in bundles. Each fiber holds a copy,
// and both kernel threads call it.
class PooledStacks {
 public:
  boost::context::stack_context allocate() {
    if (cache.empty()) {
      const std::lock_guard lock(mutex);
      moveBundle(shared, cache);
    }
    if (cache.empty()) return fibers::fixedsize_stack(kStackBytes).allocate();
    const auto stack = cache.back();
    cache.pop_back();
    return stack;
  }

  void deallocate(boost::context::stack_context& stack) {
    cache.push_back(stack);
    if (cache.size() < 2 * kBundle) return;
    const std::lock_guard lock(mutex);
    moveBundle(cache, shared);
  }

 private:
  using Stacks = std::vector<boost::context::stack_context>;
  // No power of two, so that the stacks' tops fall into different cache sets.
  static constexpr std::size_t kStackBytes = 32 * 1024 + 768;
  static constexpr std::ptrdiff_t kBundle = 32;

  static void moveBundle(Stacks& from, Stacks& to) {
    const auto first = from.end() - std::min(kBundle, std::ssize(from));
    to.insert(to.end(), first, from.end());
    from.erase(first, from.end());
  }

  static inline thread_local Stacks cache;
  static inline std::mutex mutex;
  static inline Stacks shared;
};

// Boost's work-stealing scheduler, changed so that it can steal from a busy creator. Boost steals
// only from the head of a queue, and gives up if that is a kernel thread's own main or dispatcher
// fiber, so this class keeps those two out of the queue. Boost owns one for each kernel thread, and
// the other thread steals from it.
class WorkStealing : public fibers::algo::work_stealing {
 public:
  WorkStealing() : work_stealing(2) {}

  void awakened(fibers::context* fiber) noexcept override {
    if (fiber->is_context(fibers::type::pinned_context)) {
      pinned_.push_back(fiber);
    } else {
      work_stealing::awakened(fiber);
    }
  }

  fibers::context* pick_next() noexcept override {
    const bool pinnedFirst = !pinned_.empty() && (!stealing || ++picks_ % kPinnedTurn == 0);
    auto* fiber = pinnedFirst || !stealing ? nullptr : work_stealing::pick_next();
    if (fiber == nullptr && !pinned_.empty()) {
      fiber = pinned_.front();
      pinned_.pop_front();
    }
    return fiber;
  }

  bool has_ready_fibers() const noexcept override {
    return !pinned_.empty() || work_stealing::has_ready_fibers();
  }

  // Off where only main fibers take part, and a search for others would just delay them.
  static inline bool stealing = true;

 private:
  // The dispatcher frees the stacks of finished fibers, so it needs a turn now and then.
  static constexpr unsigned kPinnedTurn = 16;

  std::deque<fibers::context*> pinned_;
  unsigned picks_ = 0;
};

constexpr auto spawn = [](auto body) {
  fibers::fiber(std::allocator_arg, PooledStacks(), body).detach();
};

// Makes the caller the scheduler of core A, and starts that of core B, which runs `onCoreB`.
template <typename Body>
void startSchedulers(const Run& run, Body onCoreB) {
  pinTo({run.cpuB});
  std::thread([onCoreB] {
    fibers::use_scheduling_algorithm<WorkStealing>();
    onCoreB();
    for (;;) fibers::context::active()->suspend();
  }).detach();
  pinTo({run.cpuA});
  fibers::use_scheduling_algorithm<WorkStealing>();
}

double create(const Run& run) {
  static Stamp started;
  startSchedulers(run, [] {});
  support::Samples samples;
  for (const auto end = Clock::now() + run.duration; Clock::now() < end;) {
    spinFor(kPause);
    const auto start = Clock::now();
    spawn([] { started.set(); });
    samples.push_back(nanoseconds(started.await() - start));
  }
  return support::median(samples);
}

double notify(const Run& run) {
  static NotifyCase<fibers::mutex, fibers::condition_variable> pair;
  WorkStealing::stealing = false;
  startSchedulers(run, [] { pair.waitForever(); });
  return pair.measure(run.duration);
}

// On the default scheduler, which takes no lock.
double yield(const Run& run, int threads) {
  pinTo({run.cpuA});
  if (threads == 2) {
    spawn([] {
      for (;;) boost::this_fiber::yield();
    });
  }
  return nanosecondsPerCall(run.duration, [] { boost::this_fiber::yield(); }) / threads;
}

void extendChain(Completions* completions) {
  spawn([completions] {
    extendChain(completions);
    completions->add();
  });
}

double chain(const Run& run) {
  static Completions completions(run);
  const auto startChains = [] {
    for (int index = 0; index < kChainsPerCore; ++index) extendChain(&completions);
  };
  startSchedulers(run, startChains);
  startChains();
  boost::this_fiber::sleep_for(run.duration);
  return completions.millionsPerSecond();
}

}  // namespace

std::optional<double> runWithFibers(const Run& run) {
  if (run.name == "create") return create(run);
  if (run.name == "notify") return notify(run);
  if (run.name == "yield") return yield(run, 2);
  if (run.name == "null-yield") return yield(run, 1);
  if (run.name == "chain") return chain(run);
  if (run.name != "fan-out") return std::nullopt;
  startSchedulers(run, [] {});
  return fanOut(run, kBacklog, spawn, [] { boost::this_fiber::yield(); });
}

}  // namespace weft::peers
