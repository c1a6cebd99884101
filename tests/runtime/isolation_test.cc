// What belongs to one user thread stays with it, on whichever core it runs.

#include <sys/syscall.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdio>
#include <exception>
#include <set>
#include <string>

#include "test_runtime.h"
#include "thread/context.h"

namespace weft::test {
namespace {

WEFT_AT_EACH_SIZE(Isolation);

// Long and short waits in turn, so that the caller also changes cores.
void letOthersRun(int round) {
  if (round % 4 == 3) return sleep(1500us);
  yield();
}

TEST_P(Isolation, ErrnoAndRoundingModeStayWithTheirThread) {
  constexpr int kModes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
  for (int generation = 0; generation < 2; ++generation) {
    onThreads(8, 0, [&](int index) {
      EXPECT_EQ(errno, 0);
      EXPECT_EQ(std::fegetround(), FE_TONEAREST);
      std::fesetround(kModes[index % 4]);
      for (int round = 0; round < 12; ++round) {
        errno = 1000 + index;
        letOthersRun(round);
        const int kept = errno;
        EXPECT_EQ(kept, 1000 + index);
        EXPECT_EQ(std::fegetround(), kModes[index % 4]);
      }
    });
  }
}

TEST_P(Isolation, RethrowThrowsTheThreadsOwnException) {
  struct WaitsWhileUnwinding {
    ~WaitsWhileUnwinding() {
      for (int round = 0; round < 4; ++round) letOthersRun(round);
      EXPECT_EQ(std::uncaught_exceptions(), 1);
    }
  };
  onThreads(8, 0, [](int index) {
    EXPECT_FALSE(std::current_exception());
    try {
      try {
        const WaitsWhileUnwinding guard;
        throw int{index};
      } catch (int) {
        for (int round = 0; round < 4; ++round) letOthersRun(round);
        throw;
      }
    } catch (int thrown) {
      EXPECT_EQ(thrown, index);
    }
    EXPECT_EQ(std::uncaught_exceptions(), 0);
  });
}

TEST_P(Isolation, EachThreadHasItsOwnLocalsUntilItEnds) {
  const auto owner = std::make_shared<int>();
  const ThreadLocal<int> number;
  const ThreadLocal<std::shared_ptr<int>> reference;
  for (int generation = 0; generation < 2; ++generation) {
    onThreads(6, 2, [&](int index) {
      EXPECT_EQ(*number, 0);
      *number = index + 1;
      *reference = owner;
      for (int round = 0; round < 4; ++round) letOthersRun(round);
      EXPECT_EQ(*number, index + 1);
    });
    EXPECT_EQ(owner.use_count(), 1);
  }
}

TEST(Migration, NoThreadLocalAddressSurvivesAChangeOfKernelThread) {
  TestRuntime runtime(2);
  onUserThread(
      [&] {
        const ThreadId self = thisThread();
        std::set<long> kernelThreads;
        for (const int cores : {2, 1, 0}) {
          runtime.offerCores(cores);
          errno = ENOTTY;
          while (currentCore() != cores) yield();
          const int kept = errno;
          ::close(-1);
          const int fresh = errno;
          EXPECT_EQ(kept, ENOTTY);
          EXPECT_EQ(fresh, EBADF);
          EXPECT_EQ(thisThread(), self);
          kernelThreads.insert(::syscall(SYS_gettid));
        }
        EXPECT_EQ(kernelThreads.size(), 3U);
      },
      kOnCore2);
}

[[gnu::noinline]] int recurse(int depth) {
  volatile char frame[1024];
  frame[depth % sizeof frame] = 1;
  return depth == 0 ? 0 : recurse(depth - 1) + frame[depth % sizeof frame];
}

void useStack(std::size_t stackSize, int kibibytes) {
  const TestRuntime runtime(1, {.stackSize = stackSize});
  onUserThread([=] {
    setThreadName("deep\x1b[2J");
    EXPECT_EQ(recurse(kibibytes), kibibytes);
  });
}

TEST(Stacks, AreAsLargeAsConfigured) { useStack(std::size_t{8} << 20, 4000); }

TEST(StacksDeathTest, AnOverflowNamesItsThread) {
  EXPECT_DEATH(useStack(std::size_t{64} << 10, 4000),
               R"(thread "deep\\x1b\[2J" overflowed its stack of 65536 bytes; raise)");
}

TEST(StacksDeathTest, TheProgramsOwnCrashHandlerStillRuns) {
  const auto overflowWithHandler = [] {
    std::signal(SIGSEGV, [](int) { ::_exit(42); });
    useStack(std::size_t{64} << 10, 4000);
  };
  EXPECT_EXIT(overflowWithHandler(), testing::ExitedWithCode(42), "overflowed its stack");
}

#ifdef WEFT_TSAN
int contested = 0;

TEST(SanitizerDeathTest, ARaceBetweenUserThreadsIsReported) {
  const auto race = [] {
    const TestRuntime runtime(2);
    std::atomic<int> arrived = 0;
    // Relaxed, so that it orders nothing. The writes take turns, because the sanitizer can miss two
    // that are made at the same instant.
    const auto meet = [&](int count) {
      arrived.fetch_add(1, std::memory_order_relaxed);
      while (arrived.load(std::memory_order_relaxed) < count) ::sched_yield();
    };
    const auto racer = [&](bool first) {
      meet(2);
      if (first) ++contested;
      meet(4);
      if (!first) ++contested;
      meet(6);
    };
    joinAll({start([&] { racer(true); }, kOnCore1), start([&] { racer(false); }, kOnCore2)});
  };
  EXPECT_DEATH((race(), std::exit(contested == 0 ? 1 : 0)), "data race.*contested");
}
#endif

}  // namespace
}  // namespace weft::test
