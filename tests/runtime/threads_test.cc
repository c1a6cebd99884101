// Creating, joining, signalling and sleeping.

#include <array>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>

#include "test_runtime.h"
#include "thread/thread_record.h"

namespace weft::test {
namespace {

WEFT_AT_EACH_SIZE(Threads);

TEST_P(Threads, PlainAndUserThreadsCreateAndJoin) {
  onThreads(2, 2, [](int index) {
    for (int round = 0; round < 20; ++round) {
      int result = 0;
      ThreadId seen;
      const ThreadId child = createThreadOrWait([&] {
        result = index + round;
        seen = thisThread();
      });
      ASSERT_TRUE(join(child));
      EXPECT_EQ(result, index + round);
      EXPECT_EQ(seen, child);
    }
  });
}

TEST_P(Threads, JoinOutlastsStraySignals) {
  std::atomic<bool> ended = false;
  const ThreadId child = start([&] {
    block();
    ended = true;
  });
  const ThreadId joiner = start([&] {
    join(child);
    EXPECT_TRUE(ended);
    EXPECT_TRUE(block(0s)) << "the signal is kept across the join";
  });
  for (int round = 0; round < 10; ++round) {
    signal(joiner);
    sleep(500us);
  }
  signal(child);
  join(joiner);
}

TEST_P(Threads, ManyJoinOneAndSomeTimeOut) {
  const ThreadId child = start([] { block(); });
  onThreads(3, 1, [&](int) { EXPECT_FALSE(join(child, 2ms)); });
  onThreads(4, 2, [&](int index) {
    if (index == 0) {
      sleep(kUntilParked);
      signal(child);
    }
    EXPECT_TRUE(join(child));
  });
  EXPECT_TRUE(join(child, 0s));
  EXPECT_TRUE(join(ThreadId()));
}

TEST_P(Threads, SignalBeforeTheFirstRunIsKept) {
  onUserThread([] {
    for (int round = 0; round < 50; ++round) {
      const ThreadId child = start([] { EXPECT_TRUE(block(30s)); });
      signal(child);
      join(child);
    }
  });
}

TEST_P(Threads, SignalForAnEndedThreadReachesNoSuccessor) {
  std::vector<ThreadId> ended;
  for (int round = 0; round < 20; ++round) {
    const ThreadId next = start([] { EXPECT_FALSE(block(1ms)); });
    for (const ThreadId stale : ended) signal(stale);
    join(next);
    ended.push_back(next);
  }
}

TEST_P(Threads, AnyNumberOfSignalsCountsAsOne) {
  onThreads(1, 1, [](int) {
    for (const int signals : {1, 2, 127, 128, 255, 256, 257, 512, 1, 1000}) {
      for (int sent = 0; sent < signals; ++sent) signal(thisThread());
      EXPECT_TRUE(block(0s)) << signals;
      EXPECT_FALSE(block(0s)) << signals;
    }
  });
}

TEST_P(Threads, SignalWakesAParkedThreadAndCarriesItsData) {
  int message = 0;
  const ThreadId child = start([&] {
    EXPECT_TRUE(block(1h));
    EXPECT_EQ(message, 7);
  });
  sleep(kUntilParked);
  message = 7;
  signal(child);
  join(child);
}

TEST_P(Threads, SleepNeverEndsEarly) {
  onThreads(12, 1, [](int index) {
    const auto duration = 1us * (1 << index);
    const auto begin = Clock::now();
    signal(thisThread());
    sleep(duration);
    EXPECT_GE(Clock::now() - begin, duration);
  });
}

TEST_P(Threads, ClosuresOfAnySizeAreDestroyedBeforeJoinReturns) {
  const auto shared = std::make_shared<int>(0);
  std::array<int, 1000> large;
  std::iota(large.begin(), large.end(), 1);
  struct alignas(256) Aligned {
    int value = 3;
  };
  join(createThreadOrWait([shared] { *shared += 1; }));
  join(createThreadOrWait([shared, large] { *shared += large.back(); }));
  join(createThreadOrWait([shared, only = std::make_unique<int>(20)] { *shared += *only; }));
  join(createThreadOrWait([shared, aligned = Aligned()] {
    *shared += reinterpret_cast<std::uintptr_t>(&aligned) % 256 == 0 ? 100 * aligned.value : 0;
  }));
  EXPECT_EQ(*shared, 1321);
  EXPECT_EQ(shared.use_count(), 1);
}

TEST_P(Threads, FuturesCarryAResultOrAnException) {
  onThreads(1, 1, [](int) {
    auto value = async([] { return std::make_unique<std::string>("done"); });
    auto failure = async([] { throw std::domain_error("failed"); });
    EXPECT_EQ(*value.get(), "done");
    EXPECT_THROW(failure.get(), std::domain_error);
    EXPECT_THROW(value.get(), std::logic_error);
  });
}

TEST(OneCore, YieldGivesEachThreadATurnInOrder) {
  const TestRuntime runtime(1);
  std::string turns;
  onUserThread([&] {
    for (const char name : {'a', 'b', 'c'}) {
      start([&turns, name] {
        for (int turn = 0; turn < 3; ++turn, yield()) turns += name;
      });
    }
    await([&] { return turns.size() == 9; });
  });
  EXPECT_EQ(turns, "abcabcabc");
}

TEST(TwoCores, ANewThreadGoesToTheLessLoadedCore) {
  const TestRuntime runtime(2);
  onUserThread(
      [] {
        std::atomic<bool> ran = false;
        start([&] {
          EXPECT_EQ(currentCore(), 2);
          ran = true;
        });
        spinUntil(ran);
        EXPECT_EQ(statistics().threadsTakenOver, 0);
      },
      kOnCore1);
}

TEST(ManyCores, AParkedThreadWakesOnTheCoreThatItLeftIfThatIsIdle) {
  const TestRuntime runtime(kMostCores);
  constexpr int kRounds = 8;
  std::atomic<int> turns = 0;
  const ThreadId sleeper = start([&] {
    const CoreId first = currentCore();
    for (++turns; turns <= kRounds; ++turns) {
      block();
      EXPECT_EQ(currentCore(), first);
    }
  });
  const auto& word = detail::ThreadIdAccess::thread(sleeper)->word;
  for (int round = 1; round <= kRounds; ++round) {
    await([&] { return turns == round && (word & detail::kParked) != 0; });
    signal(sleeper);
  }
  join(sleeper);
}

TEST(Misuse, IsRefusedWithAnException) {
  EXPECT_THROW((void)createThread([] {}), std::logic_error);
  const TestRuntime runtime(0);
  EXPECT_THROW((void)createThreadWithClass(-1, [] {}), std::out_of_range);
  EXPECT_THROW((void)createThreadWithClass(kThreadClasses, [] {}), std::out_of_range);
  onThreads(1, 1, [](int) { EXPECT_THROW(join(thisThread()), std::logic_error); });
}

TEST(Deadlines, ConvertFromAnyDurationOrClockWithoutOverflow) {
  EXPECT_TRUE(Deadline(std::chrono::hours::max()).isNever());
  EXPECT_TRUE(Deadline(std::chrono::system_clock::time_point::max()).isNever());
  EXPECT_TRUE(Deadline(std::chrono::hours::min()).hasPassed());
  EXPECT_TRUE(Deadline(std::chrono::system_clock::now() - 1s).hasPassed());
  EXPECT_FALSE(Deadline(std::chrono::system_clock::now() + 1h).hasPassed());
  EXPECT_FALSE(Deadline(std::chrono::duration<double>(3600.5)).hasPassed());
}

}  // namespace
}  // namespace weft::test
