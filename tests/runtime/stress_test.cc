// Seeded mixes of every operation while cores come and go. WEFT_STRESS_SEED and
// WEFT_STRESS_MS choose other runs and longer ones.

#include <array>
#include <cstdlib>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <string>
#include <thread>

#include "test_runtime.h"

namespace weft::test {
namespace {

long setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stol(text) : otherwise;
}

class Workload {
 public:
  explicit Workload(Deadline end) : end_(end) {}

  void runUntilTheEnd(unsigned seed) {
    Random random(seed);
    do {
      step(random, 0);
    } while (!end_.hasPassed());
  }

  // Call once every thread has ended.
  void check() {
    EXPECT_GT(created_, 0);
    EXPECT_EQ(completed_, created_);
    EXPECT_EQ(guarded_, increments_);
    while (channel_.receive(0s)) ++received_;
    EXPECT_EQ(received_, sent_);
  }

  long created() const { return created_; }

 private:
  using Random = std::minstd_rand;

  // From far below the time at which a waiter is parked to above it.
  static Deadline soon(Random& random) { return 1us * (random() % (1 << random() % 12)); }

  template <typename Function>
  ThreadId spawn(Function function, bool wait = true, ThreadClass threadClass = kDefaultClass) {
    const auto counted = [this, function] {
      function();
      ++completed_;
    };
    const ThreadId thread = wait ? createThreadOrWait(counted, threadClass)
                                 : createThreadWithClass(threadClass, counted);
    if (thread) ++created_;
    return thread;
  }

  ThreadId spawnSteps(Random& random, int depth, bool wait) {
    const auto lot = random() % 256;
    const ThreadClass threadClass = lot == 0 && !wait ? kExclusiveClass
                                    : lot < 16        ? kBackgroundClass
                                    : lot < 32        ? kOnCore2
                                                      : kDefaultClass;
    return spawn(
        [this, seed = random(), depth] {
          Random own(seed);
          const ThreadId self = thisThread();
          *identity_ = seed;
          for (auto steps = own() % 4; steps > 0; --steps) step(own, depth + 1);
          EXPECT_EQ(*identity_, seed);
          EXPECT_EQ(thisThread(), self);
        },
        wait, threadClass);
  }

  // Each signal is awaited without a deadline, so a lost one hangs and an extra one is seen.
  void pingPong(Random& random) {
    const int rounds = static_cast<int>(random() % 4) + 1;
    int ball = 0;
    Semaphore returned;
    const ThreadId partner = spawn([&] {
      for (int round = 0; round < rounds; ++round) {
        block();
        EXPECT_EQ(ball++, 2 * round + 1);
        returned.release();
      }
      EXPECT_FALSE(block(0s));
    });
    for (int round = 0; round < rounds; ++round) {
      if (random() % 4 == 0) sleep(soon(random));
      ++ball;
      signal(partner);
      returned.acquire();
    }
    join(partner);
    signal(partner);
  }

  void burst(Random& random) {
    const std::size_t count = random() % 150;
    Semaphore gate;
    WaitGroup passed(count);
    for (std::size_t index = 0; index < count; ++index) {
      spawn([&] {
        gate.acquire();
        passed.done();
      });
    }
    gate.release(count);
    passed.wait();
  }

  void step(Random& random, int depth) {
    // The first four create threads, so the deepest threads leave them out.
    switch (depth < 2 ? random() % 12 : 4 + random() % 8) {
      case 0:
        spawnSteps(random, depth, false);
        break;
      case 1:
        for (const ThreadId child = spawnSteps(random, depth, true); !join(child, soon(random));) {
        }
        break;
      case 2:
        pingPong(random);
        break;
      case 3:
        if (depth == 0 && random() % 16 == 0) burst(random);
        break;
      case 4:
        yield();
        break;
      case 5:
        EXPECT_FALSE(block(soon(random)));
        break;
      case 6:
        if (mutex_.try_lock_for(soon(random))) {
          std::unique_lock lock(mutex_, std::adopt_lock);
          ++guarded_;
          ++increments_;
          condition_.waitFor(lock, soon(random));
          condition_.notifyOne();
        }
        break;
      case 7: {
        const std::lock_guard lock(sharedMutex_);
        ++version_;
        yield();
        ++version_;
        break;
      }
      case 8: {
        const std::shared_lock lock(sharedMutex_);
        EXPECT_EQ(version_ % 2, 0);
        break;
      }
      case 9:
        if (channel_.send(1, soon(random))) ++sent_;
        break;
      case 10:
        if (channel_.receive(soon(random))) ++received_;
        break;
      default:
        // Long enough, now and then, for an idle core to take over.
        if (random() % 64 == 0) spinFor(1500us);
        if (random() % 16 == 0) runBlocking([] { std::this_thread::yield(); });
    }
  }

  const Deadline end_;
  std::atomic<long> created_ = 0;
  std::atomic<long> completed_ = 0;
  ThreadLocal<unsigned long> identity_;
  Mutex mutex_;
  ConditionVariable condition_;
  long guarded_ = 0;
  std::atomic<long> increments_ = 0;
  SharedMutex sharedMutex_;
  long version_ = 0;
  Channel<int> channel_{2};
  std::atomic<long> sent_ = 0;
  std::atomic<long> received_ = 0;
};

// The most cores, and what they do when idle.
using Stress = testing::TestWithParam<std::tuple<int, Mode>>;
INSTANTIATE_TEST_SUITE_P(Cores, Stress,
                         testing::Combine(testing::Values(1, 2, kMostCores),
                                          testing::Values(Mode::kDedicated, Mode::kLend)));
INSTANTIATE_TEST_SUITE_P(Auto, Stress, testing::Values(std::tuple(2, Mode::kAuto)));

TEST_P(Stress, EveryThreadThatIsCreatedCompletes) {
  const auto seed = static_cast<unsigned>(setting("WEFT_STRESS_SEED", 1)) * 1000;
  const int cores = std::get<int>(GetParam());
  TestRuntime runtime(cores, {.mode = std::get<Mode>(GetParam())});
  const Deadline end = 1ms * setting("WEFT_STRESS_MS", 1000);
  Workload workload(end);
  constexpr int kRoots = 12;
  onThreads(kRoots, 3, [&](int index) {
    if (index != kRoots) return workload.runUntilTheEnd(seed + index);
    for (std::minstd_rand random(seed); !end.hasPassed(); sleep(1us * (random() % 3000))) {
      runtime.offerCores(static_cast<int>(random() % (cores + 1)));
    }
  });
  runtime.setCores(0);
  await([] {
    const Statistics total = statistics();
    return total.threadsCompleted == total.threadsCreated;
  });
  workload.check();
  EXPECT_EQ(statistics().threadsCreated, workload.created() + kRoots);
  EXPECT_GE(statistics().coreDecrements, cores);
}

}  // namespace
}  // namespace weft::test
