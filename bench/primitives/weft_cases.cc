#include "weft_cases.h"

#include <vector>

#include "bench/vocabulary.h"
#include "two_cores.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using namespace peers;

// Long enough for a waiting thread to be parked.
constexpr auto kLongPause = 1200us;

// Keeps a value off the cache lines of its neighbours.
template <typename Value>
struct alignas(128) Apart {
  Value value{};
};
using Flag = Apart<std::atomic<bool>>;

template <typename Sample>
double medianOf(const Run& run, Sample sample, peers::Clock::duration pause = kPause) {
  Samples samples;
  for (const auto end = peers::Clock::now() + run.duration; peers::Clock::now() < end;) {
    spinFor(pause);
    samples.push_back(nanoseconds(sample()));
  }
  return median(samples);
}

template <typename Action>
peers::Clock::duration timeUntil(Stamp& stamp, Action action) {
  const auto begin = peers::Clock::now();
  action();
  return stamp.await() - begin;
}

void awaitOtherThreads() {
  for (;; sleep(20us)) {
    const Statistics total = statistics();
    if (total.threadsCreated - total.threadsCompleted <= 1) return;
  }
}

struct Chains {
  void extend() {
    createThreadOrWait([this] {
      if (!stop.value.load(std::memory_order_relaxed)) extend();
      completions.add();
    });
  }

  Completions completions;
  Flag stop;
};

}  // namespace

double measureCreate(const Run& run) {
  Stamp started;
  return medianOf(run, [&] {
    return timeUntil(started, [&] {
      while (!createThread([&] { started.set(); })) yield();
    });
  });
}

double measureSignal(const Run& run, const SignalCase& setup) {
  Stamp woken;
  Flag stop;
  const auto waitAgainAndAgain = [&](Stamp* stamp) {
    return createThreadOrWait(
        [&stop, stamp] {
          do {
            block();
            if (stamp != nullptr) stamp->set();
          } while (!stop.value);
        },
        kOnCpuB);
  };
  const ThreadId target = waitAgainAndAgain(&woken);
  std::vector<ThreadId> others(setup.others);
  for (ThreadId& other : others) other = waitAgainAndAgain(nullptr);

  int samples = 0;
  const auto sample = [&] {
    if (setup.othersAreRestless && samples++ % 8 == 0) {
      for (const ThreadId other : others) signal(other);
      spinFor(kPause);
    }
    return timeUntil(woken, [&] { signal(target); });
  };
  const double result = medianOf(run, sample, setup.targetIsParked ? kLongPause : kPause);
  stop.value = true;
  others.push_back(target);
  for (const ThreadId thread : others) signal(thread);
  awaitOtherThreads();
  return result;
}

double measureSignalsInTurn(const Run& run) {
  // With kPause between signals, each thread waits for over 2.5 ms, and so is parked.
  constexpr std::size_t kThreads = 128;
  Stamp woken;
  Flag stop;
  std::vector<ThreadId> threads(kThreads);
  for (ThreadId& thread : threads) {
    thread = createThreadOrWait(
        [&] {
          while (block() && !stop.value) woken.set();
        },
        kOnCpuB);
  }
  spinFor(kLongPause);
  std::size_t turn = 0;
  const double result = medianOf(run, [&] {
    const ThreadId next = threads[turn++ % kThreads];
    return timeUntil(woken, [next] { signal(next); });
  });
  stop.value = true;
  for (const ThreadId thread : threads) signal(thread);
  awaitOtherThreads();
  return result;
}

double measureNotify(const Run& run) {
  struct alignas(128) {
    Mutex mutex;
    ConditionVariable condition;
    bool ready = false;
    bool stop = false;
  } shared;
  Stamp woken;
  const ThreadId waiter = createThreadOrWait([&] {
    for (std::unique_lock lock(shared.mutex); !shared.stop; shared.ready = false) {
      shared.condition.wait(lock, [&] { return shared.ready; });
      woken.set();
    }
  });
  const auto sample = [&](bool last = false) {
    {
      const std::lock_guard lock(shared.mutex);
      shared.ready = true;
      shared.stop = last;
    }
    return timeUntil(woken, [&] { shared.condition.notifyOne(); });
  };
  const double result = medianOf(run, sample);
  sample(true);
  join(waiter);
  return result;
}

double measureExitTurnaround(const Run& run) {
  Stamp running;
  Stamp started;
  Flag mayExit;
  Apart<peers::Clock::time_point> exited;
  return medianOf(run, [&] {
    mayExit.value = false;
    createThreadOrWait(
        [&] {
          running.set();
          while (!mayExit.value.load(std::memory_order_acquire)) {
          }
          exited.value = peers::Clock::now();
        },
        kOnCpuB);
    running.await();
    createThreadOrWait([&] { started.set(); }, kOnCpuB);
    mayExit.value.store(true, std::memory_order_release);
    const auto end = started.await();
    return end - exited.value;
  });
}

double measureYield(const Run& run, int threads) {
  Flag stop;
  for (int other = 1; other < threads; ++other) {
    createThreadOrWait(
        [&] {
          while (!stop.value.load(std::memory_order_relaxed)) yield();
        },
        kOnCpuA);
  }
  const double result = nanosecondsPerCall(run.duration, [] { yield(); }) / threads;
  stop.value = true;
  awaitOtherThreads();
  return result;
}

double measureFanOut(const Run& run) {
  Completions completions(run);
  const auto child = [&] {
    spinFor(1us);
    completions.add();
  };
  for (const auto end = peers::Clock::now() + run.duration; peers::Clock::now() < end; yield()) {
    // Bounded, in case the cores never fill.
    for (int created = 0; created < 1024 && createThread(child); ++created) {
    }
  }
  const double result = completions.millionsPerSecond();
  awaitOtherThreads();
  return result;
}

double measureChain(const Run& run) {
  Chains chains{Completions(run)};
  for (int chain = 0; chain < 2 * kChainsPerCore; ++chain) chains.extend();
  sleep(run.duration);
  const double result = chains.completions.millionsPerSecond();
  chains.stop.value = true;
  awaitOtherThreads();
  return result;
}

}  // namespace weft::bench
