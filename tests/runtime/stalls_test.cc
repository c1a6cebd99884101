// Threads that keep their core, and the ways around them.

#include <sys/eventfd.h>
#include <unistd.h>

#include <mutex>
#include <stdexcept>
#include <thread>

#include "cores/embedded_allocator.h"
#include "hosting/hosting.h"
#include "support/cpu_list.h"
#include "support/file_descriptor.h"
#include "test_runtime.h"
#include "thread/context.h"

namespace weft::test {
namespace {

// `stall` keeps the only core until a new, a yielding and a sleeping thread behind it have all
// ended.
void expectTakeover(int cores, const Body& stall, const Body& endStall) {
  TestRuntime runtime(cores);
  std::atomic<bool> stalled = false;
  std::vector<ThreadId> stuck;
  const ThreadId culprit = start([&] {
    stuck.push_back(start([&] {
      while (!stalled) yield();
    }));
    stuck.push_back(start([&] {
      while (!stalled) sleep(100us);
    }));
    yield();
    stuck.push_back(start([] {}));
    stalled = true;
    stall();
  });
  await([&] { return stalled.load(); });
  runtime.setCores(cores + 1);
  for (const ThreadId thread : stuck) EXPECT_TRUE(join(thread, 30s));
  // Between dedicated cores the monitor may get there first.
  if (cores == 0) await([] { return statistics().threadsTakenOver >= 2; });
  endStall();
  join(culprit);
}

TEST(Takeover, FreesThreadsBehindOneThatComputes) {
  for (const int cores : {0, 1}) {
    std::atomic<bool> done = false;
    expectTakeover(
        cores, [&] { spinUntil(done); }, [&] { done = true; });
  }
}

TEST(Takeover, FreesThreadsBehindOneThatBlocksInTheKernel) {
  const support::FileDescriptor event(::eventfd(0, 0));
  eventfd_t value = 0;
  expectTakeover(
      1, [&] { ::eventfd_read(event.get(), &value); }, [&] { ::eventfd_write(event.get(), 1); });
}

TEST(Takeover, ASleeperBehindTheOnlyCoreBringsAnother) {
  const Runtime runtime(
      {.minCores = 1, .coreSource = std::make_shared<detail::EmbeddedAllocator>(2)});
  await([] { return heldCores().size() == 1; });
  std::atomic<bool> stalled = false;
  std::atomic<bool> woken = false;
  onUserThread([&] {
    start([&] {
      while (!stalled) sleep(50ms);
      woken = true;
    });
    sleep(kUntilParked);
    stalled = true;
    spinUntil(woken);
  });
  EXPECT_GE(statistics().coreIncrements, 2);
}

// An adopted thread swaps the thread pointer, under which sanitizers keep their own state.
#if !defined(WEFT_ASAN) && !defined(WEFT_TSAN)
TEST(Takeover, IoIsPolledWhileACoreIsStalled) {
  const TestRuntime runtime(2);
  const support::FileDescriptor event(::eventfd(0, 0));
  std::atomic<bool> waiting = false;
  std::atomic<bool> served = false;
  const std::jthread reader([&] {
    hosting::AdoptedThread self;
    ASSERT_TRUE(self.watch(event.get()));
    self.blockSignals();
    self.moveToCore();
    waiting = true;
    served = self.awaitReadiness(30s);
    self.returnToKernelThread();
    self.restoreSignals();
  });
  await([&] { return waiting.load(); });
  onUserThread([&] {
    ::eventfd_write(event.get(), 1);
    spinUntil(served);
  });
  EXPECT_TRUE(served);
}
#endif

TEST(StallReports, NameTheCulpritOnce) {
  std::mutex mutex;
  std::vector<Stall> stalls;
  std::atomic<bool> reported = false;
  const auto note = [&](const Stall& stall) {
    if (stall.thread != "slow\\x0aone" || stall.threadsBehind == 0) return;
    const std::lock_guard lock(mutex);
    stalls.push_back(stall);
    reported = true;
  };
  {
    const TestRuntime runtime(1, {.stallThreshold = 10ms, .onStall = note});
    onUserThread([&] {
      setThreadName("slow\none");
      // A run is reported once. If the kernel holds this one up before there is a thread behind it,
      // that report is spent, and it takes another run.
      for (int run = 0; run < 20 && !reported; ++run) {
        yield();
        start([] {});
        for (const Deadline end = 2s; !reported && !end.hasPassed();) {
        }
      }
      spinFor(30ms);
    });
  }
  ASSERT_EQ(stalls.size(), 1U);
  EXPECT_GE(stalls[0].duration, 10ms);
  EXPECT_EQ(stalls[0].threadsBehind, 1);
}

TEST(BlockingCalls, LeaveTheCoreToOthersAndReturnTheirOutcome) {
  const TestRuntime runtime(1);
  const support::FileDescriptor event(::eventfd(0, 0));
  onUserThread([&] {
    start([&] { ::eventfd_write(event.get(), 42); });
    const auto value = runBlocking([&] {
      eventfd_t read = 0;
      ::eventfd_read(event.get(), &read);
      EXPECT_EQ(currentCore(), kNoCore);
      return read;
    });
    EXPECT_EQ(value, 42U);
    EXPECT_THROW(runBlocking([] { throw std::domain_error("failed"); }), std::domain_error);
  });
}

TEST(BlockingCalls, RunSideBySideUpToTheLimitAndOffTheCallersCpu) {
  const support::CpuList ordinary = support::getAffinity();
  const TestRuntime runtime(1, {.maxBlockingCalls = 4});
  onUserThread([&] { ASSERT_TRUE(support::setAffinity({ordinary.back()})); });
  std::atomic<int> entered = 0;
  std::atomic<int> inside = 0;
  onThreads(10, 0, [&](int) {
    runBlocking([&] {
      ++entered;
      EXPECT_LE(++inside, 4);
      await([&] { return entered >= 4; });
      EXPECT_EQ(support::getAffinity(), ordinary);
      --inside;
    });
  });
  EXPECT_EQ(entered, 10);
}

}  // namespace
}  // namespace weft::test
