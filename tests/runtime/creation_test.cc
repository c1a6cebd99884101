// Waiting to create a thread: each creator is served in turn, or is told why it cannot be.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <numeric>
#include <system_error>
#include <thread>

#include "cores/embedded_allocator.h"
#include "sched/run_ref.h"
#include "test_runtime.h"
#include "thread/context.h"
#include "weft/c.h"

namespace weft::test {
namespace {

using detail::kSlots;

// Threads that always have work, more of them than the cores have slots for. They take turns by
// yielding, or by waking each other in pairs.
class BusyThreads {
 public:
  BusyThreads(ThreadClass threadClass, bool yields) {
    WaitGroup running(kCount);
    for (int index = 0; index < kCount; ++index) {
      const auto body = [this, index, yields, &running] {
        running.done();
        if (index % 2 == 0) turns_[index].release();
        while (!stop_) {
          if (yields) {
            yield();
          } else if (turns_[index].acquire()) {
            turns_[index ^ 1].release();
          }
        }
      };
      threads_.push_back(start(body, threadClass));
    }
    running.wait();
  }
  ~BusyThreads() {
    stop_ = true;
    for (Semaphore& turn : turns_) turn.release();
    joinAll(threads_);
  }

 private:
  static constexpr int kCount = 4 * kSlots;

  std::atomic<bool> stop_ = false;
  std::deque<Semaphore> turns_{kCount};
  std::vector<ThreadId> threads_;
};

// Leaves the only core with no room: one thread keeps it, and others fill its slots.
class StalledCore {
 public:
  StalledCore() {
    std::atomic<bool> isStalled = false;
    culprit_ = start([this, &isStalled] {
      isStalled = true;
      spinUntil(isOver_);
    });
    await([&] { return isStalled.load(); });
    while (createThread([] {})) {
    }
  }
  ~StalledCore() {
    isOver_ = true;
    join(culprit_);
  }

 private:
  std::atomic<bool> isOver_ = false;
  ThreadId culprit_;
};

int backgroundThreadsInSlots() {
  return detail::RunPart<detail::CoreTable>::get()[kBackgroundCore].slots().state().count();
}

Config withCores(int count) {
  return {.coreSource = std::make_shared<detail::EmbeddedAllocator>(count)};
}

TEST(WaitingToCreate, BusyThreadsKeepNoCreatorWaiting) {
  for (const auto& [cores, yields] : {std::pair{0, true}, {0, false}, {2, true}, {2, false}}) {
    const TestRuntime runtime(cores, {.lend = true});
    const BusyThreads busy(kDefaultClass, yields);
    // The threads of another class share those cores, and have a backlog of their own.
    for (const ThreadClass threadClass : {kDefaultClass, ThreadClass{5}}) {
      const auto create = [&] {
        const ThreadId thread = createThreadOrWait([] { sleep(2ms); }, threadClass, 30s);
        EXPECT_TRUE(thread && join(thread, 30s)) << cores << " cores, class " << threadClass;
      };
      create();
      onUserThread(create);
      onUserThread(create, kBackgroundClass);
    }
  }
}

TEST(WaitingToCreate, BusyBackgroundThreadsKeepNoCreatorWaiting) {
  const TestRuntime runtime(0);
  const BusyThreads busy(kBackgroundClass, true);
  const ThreadId thread = createThreadOrWait([] {}, kBackgroundClass, 30s);
  EXPECT_TRUE(thread && join(thread, 30s));
}

TEST(WaitingToCreate, AnExclusiveThreadWithoutACoreGetsItsTurnOnTheSharedOne) {
  const TestRuntime runtime(0);
  const BusyThreads busy(kDefaultClass, true);
  const ThreadId thread = createThreadOrWait([] {}, kExclusiveClass, 30s);
  EXPECT_TRUE(thread && join(thread, 30s));
}

TEST(WaitingToCreate, CreatorsAreServedInTheOrderInWhichTheyCame) {
  const TestRuntime runtime(1);
  constexpr int kCreators = 10;
  std::vector<int> served;
  std::vector<ThreadId> creators;
  std::optional<StalledCore> stalled(std::in_place);
  // They run on the background core, and leave its slots once they wait.
  for (int index = 0; index < kCreators; ++index) {
    const auto create = [&served, index] {
      createThreadOrWait([] {});
      served.push_back(index);
    };
    creators.push_back(start(create, kBackgroundClass));
    await([] { return backgroundThreadsInSlots() == 0; });
  }
  // That core is kept busy until all are woken, so that their slots are in the order of the wakes.
  std::atomic<bool> areWoken = false;
  creators.push_back(start([&] { spinUntil(areWoken); }, kBackgroundClass));
  stalled.reset();
  await([] { return backgroundThreadsInSlots() == kCreators + 1; });
  areWoken = true;
  joinAll(creators);
  std::vector<int> inOrder(kCreators);
  std::iota(inOrder.begin(), inOrder.end(), 0);
  EXPECT_EQ(served, inOrder);
}

TEST(WaitingToCreate, ADeadlineOrAStopEndsTheWaitAndLeavesNothingBehind) {
  const TestRuntime runtime(1);
  const auto captured = std::make_shared<int>(0);
  const auto count = [captured] { ++*captured; };
  {
    const StalledCore stalled;
    const auto giveUp = [&] {
      EXPECT_FALSE(createThreadOrWait(count, kDefaultClass, 2ms));
      std::stop_source source;
      const std::jthread stopper([&] {
        sleep(2ms);
        source.request_stop();
      });
      EXPECT_FALSE(createThreadOrWait(count, kDefaultClass, {}, source.get_token()));
    };
    giveUp();
    onUserThread(giveUp, kBackgroundClass);
  }
  // A stop that came first counts even if there is room.
  const std::stop_source source;
  source.request_stop();
  EXPECT_FALSE(createThreadOrWait(count, kDefaultClass, {}, source.get_token()));
  EXPECT_EQ(captured.use_count(), 2);

  await([&] { return static_cast<bool>(createThread([] {})); });
  join(createThreadOrWait(count, kDefaultClass, {}, std::stop_source().get_token()));
  EXPECT_EQ(*captured, 1);
}

TEST(WaitingToCreate, AFastCreatorGetsOnlyALittleAheadOfTheCores) {
  const TestRuntime runtime(1, {.lend = true});
  const auto createMany = [] {
    constexpr int kThreads = 2000;
    std::atomic<int> started = 0;
    WaitGroup ended(kThreads);
    int mostAhead = 0;
    for (int created = 1; created <= kThreads; ++created) {
      createThreadOrWait([&] {
        ++started;
        spinFor(10us);
        ended.done();
      });
      mostAhead = std::max(mostAhead, created - started);
    }
    ended.wait();
    // That is a core's slots and a creator's turn as a rule, but a race can add a turn.
    EXPECT_LE(mostAhead, 8 * kSlots);
  };
  createMany();
  onUserThread(createMany);
}

TEST(WaitingToCreate, AnExclusiveThreadWaitsForAnotherToEnd) {
  const Runtime runtime(withCores(1));
  Semaphore gate;
  const ThreadId first = start([&] { gate.acquire(); }, kExclusiveClass);
  EXPECT_FALSE(createThreadOrWait([] {}, kExclusiveClass, 2ms));
  std::stop_source source;
  const ThreadId stopped = start(
      [&] { EXPECT_FALSE(createThreadOrWait([] {}, kExclusiveClass, {}, source.get_token())); });
  const ThreadId patient = start([] { onUserThread([] {}, kExclusiveClass); });
  sleep(kUntilParked);
  source.request_stop();
  join(stopped);
  EXPECT_FALSE(join(patient, 0s));
  gate.release();
  joinAll({first, patient});
}

TEST(WaitingToCreate, AnExclusiveThreadThatCanNeverHaveACoreIsRefused) {
  const auto expectRefusal = [] {
    try {
      async([] {}, kExclusiveClass).get();
      ADD_FAILURE();
    } catch (const std::system_error& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, "WEFT_MAX_CORES", error.what());
    }
    EXPECT_FALSE(createThreadOrWait([] {}, kExclusiveClass, 1ms));
    const auto nothing = [](void*) {};
    EXPECT_EQ(weft_create_with_class(nullptr, kExclusiveClass, nothing, nullptr, WEFT_FOREVER),
              EAGAIN);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "WEFT_MAX_CORES", weft_last_error());
  };
  run(withCores(0), expectRefusal);
  run(withCores(1), [&] { onUserThread(expectRefusal, kExclusiveClass); });
}

// Sanitizers and emulators need address space and threads of their own.
#if !defined(WEFT_ASAN) && !defined(WEFT_TSAN) && !defined(WEFT_EMULATED)

constexpr long kMiB = 1 << 20;

void setLimit(decltype(RLIMIT_AS) resource, rlim_t value) {
  const rlimit limit{value, value};
  ASSERT_EQ(::setrlimit(resource, &limit), 0);
}

// Lets that field of /proc/self/statm grow by `bytes`.
void leaveRoom(decltype(RLIMIT_AS) resource, int field, long bytes) {
  // Each thread's heap would take 64 MiB of that.
  ::mallopt(M_ARENA_MAX, 1);
  std::ifstream file("/proc/self/statm");
  long pages = 0;
  for (int index = 0; index <= field; ++index) file >> pages;
  setLimit(resource, pages * ::getpagesize() + bytes);
}
void leaveAddressSpace(long bytes) { leaveRoom(RLIMIT_AS, 0, bytes); }

// In a child process, `body` must throw a std::system_error whose text matches `pattern`.
void expectRefusal(const Body& body, const char* pattern) {
  const auto attempt = [&] {
    ::alarm(60);
    try {
      body();
    } catch (const std::system_error& error) {
      std::fprintf(stderr, "threw %s\n", error.what());
      std::_Exit(0);
    }
    std::_Exit(1);
  };
  EXPECT_EXIT(attempt(), testing::ExitedWithCode(0), std::string("threw .*") + pattern);
}

// The stacks are larger than all else that the process might map meanwhile.
constexpr long kHugeStack = 1024 * kMiB;
const Config kHugeStacks{.socket = "none", .maxCores = 0, .stackSize = kHugeStack};

TEST(RefusalsDeathTest, TheMainThreadHasNoRoomForItsStack) {
  expectRefusal(
      [] {
        leaveAddressSpace(kHugeStack / 2);
        run(kHugeStacks, [] {});
      },
      "refused a stack.*ulimit -v.*WEFT_STACK_SIZE");
  expectRefusal(
      [] {
        leaveRoom(RLIMIT_DATA, 5, kHugeStack / 2);
        run(kHugeStacks, [] {});
      },
      "refused a stack.*ulimit -d");
}

TEST(RefusalsDeathTest, EveryStackIsTakenByAThreadThatWaitsForTheCreator) {
  const auto exhaust = [] {
    ::alarm(60);
    leaveAddressSpace(3 * kHugeStack + kHugeStack / 2);
    run(kHugeStacks, [] {
      // A wait for a descriptor that is over gives no hope.
      std::array<int, 2> ends{};
      if (::pipe(ends.data()) != 0) return;
      Descriptor quiet = Descriptor::adopt(ends[0]).value;
      if (quiet.waitReadable(1ms) != std::errc::timed_out) return;
      int created = 0;
      try {
        for (;; ++created) createThreadOrWait([] { block(); });
      } catch (const std::system_error&) {
        std::_Exit(created);
      }
    });
  };
  EXPECT_EXIT(exhaust(), testing::ExitedWithCode(2), "at most 3 threads.*ulimit -v");
}

TEST(RefusalsDeathTest, CreatorsShareTheFewStacksThatThereAre) {
  const auto share = [] {
    ::alarm(60);
    const TestRuntime runtime(1, {.lend = true, .stackSize = kHugeStack});
    leaveAddressSpace(2 * kHugeStack - kHugeStack / 4);
    // The stack stays in a slot of the core that last used it, and is then needed on another.
    onThreads(0, 2, [](int index) {
      for (int round = 0; round < 10; ++round) {
        onUserThread([] {}, (round + index) % 2 == 0 ? kDefaultClass : kBackgroundClass);
      }
    });
    std::_Exit(0);
  };
  EXPECT_EXIT(share(), testing::ExitedWithCode(0), "at most 1 thread");
}

TEST(RefusalsDeathTest, TheProcessHasTooManyMappings) {
  long most = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> most;
  if (most == 0 || most > 300'000) GTEST_SKIP() << "vm.max_map_count is too high to reach quickly";
  const auto useUpMappings = [] {
    // Neighbours with different protections are not merged.
    for (int protection = PROT_READ;
         ::mmap(nullptr, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;) {
      protection ^= PROT_READ;
    }
  };
  expectRefusal(
      [&] {
        const Runtime runtime({.socket = "none"});
        useUpMappings();
        createThreadOrWait([] {});
      },
      "refused a stack.*raise vm.max_map_count");
}

TEST(RefusalsDeathTest, AKernelThreadHasNoRoomForItsStack) {
  expectRefusal(
      [] {
        // The C library would reuse the stacks of threads that have ended, were they large enough.
        pthread_attr_t attributes;
        ::pthread_attr_init(&attributes);
        ::pthread_attr_setstacksize(&attributes, kHugeStack);
        ::pthread_setattr_default_np(&attributes);
        leaveAddressSpace(kHugeStack + kHugeStack / 2);
        const Runtime runtime({.socket = "none"});
      },
      "cannot start a kernel thread.*ulimit -s.*ulimit -v");
}

TEST(RefusalsDeathTest, TheUserMayHaveNoMoreThreads) {
  constexpr uid_t kNobody = 65534;
  expectRefusal(
      [] {
        // The limit does not bind root.
        if (::getuid() == 0 && ::setuid(kNobody) != 0) std::perror("setuid");
        setLimit(RLIMIT_NPROC, 1);
        const Runtime runtime({.socket = "none"});
      },
      "cannot start a kernel thread.*RLIMIT_NPROC");
}

#endif

}  // namespace
}  // namespace weft::test
