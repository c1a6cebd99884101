// What must not be held up: requests by long computations, I/O by a stalled shared core, hand-offs
// by a polling core that shares its CPU, and the news of an exception by threads that never end.

#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "cores/contention_detector.h"
#include "cores/embedded_allocator.h"
#include "support/cpu_list.h"
#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

using detail::ContentionDetector;

Config embedded(int cores) {
  return {.minCores = cores, .coreSource = std::make_shared<detail::EmbeddedAllocator>(cores)};
}

// Whether the caller's core goes to sleep, now or soon, when it has nothing to run.
void awaitSleepingCore() {
  await([] { return currentCore() == 1; });
  const auto sleeps = [] {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  const long before = sleeps();
  await([&] { return sleeps() > before + 20; });
}

TEST(Computations, ReturnTheirOutcomeFromAThreadAtIdlePriority) {
  const TestRuntime runtime(1);
  const support::CpuList ordinary = support::getAffinity();
  onUserThread([&] {
    ASSERT_TRUE(support::setAffinity({ordinary.back()}));
    EXPECT_EQ(runComputation([] { return ::sched_getscheduler(0); }), SCHED_IDLE);
    EXPECT_EQ(runComputation([] { return support::getAffinity(); }), ordinary);
    EXPECT_EQ(runComputation([] { return runComputation(currentCore); }), kNoCore);
    EXPECT_THROW(runComputation([] { throw std::domain_error("failed"); }), std::domain_error);
    EXPECT_NE(runBlocking([] { return ::sched_getscheduler(0); }), SCHED_IDLE);
  });
  EXPECT_EQ(runComputation(std::this_thread::get_id), std::this_thread::get_id());
}

TEST(Computations, RunOnEveryCpuWhileRequestsAndBlockingCallsGoOn) {
  const int cpus = static_cast<int>(support::getAffinity().size());
  if (detail::usableCpus() < cpus) GTEST_SKIP() << "the process has a CPU quota";
  const Runtime runtime({.socket = "none", .maxCores = 0, .maxBlockingCalls = 1});
  std::atomic<int> running = 0;
  std::atomic<bool> isOver = false;
  std::vector<ThreadId> callers(cpus + 3);
  for (ThreadId& caller : callers) {
    caller = start([&] {
      runComputation([&] {
        EXPECT_LE(++running, cpus);
        await([&] { return isOver.load(); });
        --running;
      });
    });
  }
  await([&] { return running == cpus; });
  for (int request = 0; request < 10; ++request) {
    EXPECT_EQ(async([request] { return runBlocking([&] { return request; }); }).get(), request);
  }
  EXPECT_EQ(running, cpus);
  isOver = true;
  joinAll(callers);
}

TEST(Computations, GetTheIdleTimeOfACoreThatWouldPoll) {
  run(embedded(1), [] {
    Semaphore isOver;
    Future<bool> computation =
        async([&] { return runComputation([&] { return isOver.acquire(); }); });
    awaitSleepingCore();
    isOver.release();
    EXPECT_TRUE(computation.get());
  });
}

TEST(SharedCpu, ACoreStopsPollingBesideABusyThread) {
  const support::CpuList all = support::getAffinity();
  ASSERT_TRUE(support::setAffinity({all.back()}));
  {
    const std::jthread busy([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
    run(embedded(1), awaitSleepingCore);
  }
  support::setAffinity(all);
}

// Lets time pass for a ContentionDetector.
class SimulatedCpu {
 public:
  // Returns the share of `duration` for which the core polled, if it then got `share` of the CPU.
  double run(Clock::duration duration, double share) {
    constexpr std::chrono::nanoseconds kStep = 500us;
    const long steps = duration / kStep;
    long polled = 0;
    for (long step = 0; step < steps; ++step, now_ += kStep) {
      if (!detector_.allowsPolling(now_, [&] { return used_; })) continue;
      ++polled;
      used_ += std::chrono::duration_cast<std::chrono::nanoseconds>(share * kStep);
    }
    return static_cast<double>(polled) / static_cast<double>(steps);
  }

 private:
  ContentionDetector detector_;
  Clock::time_point now_{1h};
  std::chrono::nanoseconds used_{};
};

TEST(SharedCpu, PollingFollowsTheContention) {
  SimulatedCpu cpu;
  EXPECT_EQ(cpu.run(10s, 0.9), 1);
  // A short disturbance costs a short pause.
  cpu.run(10ms, 0);
  EXPECT_GT(cpu.run(2s, 1), 0.9);
  EXPECT_LT(cpu.run(60s, 0.5), 0.005);
  cpu.run(ContentionDetector::kLongestPause, 1);
  EXPECT_EQ(cpu.run(1s, 1), 1);
}

TEST(StalledSharedCore, HoldsUpNoIoOfThreadsThatDoNotNeedIt) {
  const TestRuntime runtime(0);
  Listener listener;
  Pair pair = listener.connectedPair();
  const ThreadId echo = start(
      [&] {
        for (std::string text; !(text = readText(pair.second)).empty();) {
          EXPECT_TRUE(pair.second.write(bytesOf(text)));
        }
      },
      kBackgroundClass);
  std::atomic<bool> isStalled = false;
  std::atomic<bool> isOver = false;
  const ThreadId culprit = start([&] {
    isStalled = true;
    spinUntil(isOver);
  });
  await([&] { return isStalled.load(); });
  for (int round = 0; round < 3; ++round) {
    sleep(kUntilParked);
    EXPECT_TRUE(pair.first.write(bytesOf("hello")));
    EXPECT_EQ(readText(pair.first, 15s), "hello");
  }
  isOver = true;
  EXPECT_FALSE(pair.first.close());
  joinAll({echo, culprit});
}

// Gives its one core to the class kOnCore1, and to the others too once `isShared` is set.
class OneCore final : public CorePolicy {
 public:
  std::atomic<bool> isShared = false;

 private:
  void start(CoreControl&) override {}
  const CoreList& getCores(ThreadClass threadClass) override {
    return threadClass == kOnCore1 || isShared ? core_ : none_;
  }
  void coreAvailable(CoreId core) override { core_.add(core); }
  void coreUnavailable(CoreId core) override { core_.remove(core); }

  CoreList core_{1};
  CoreList none_{1};
};

TEST(StalledSharedCore, LosesItsThreadsToACoreThatIsNeverIdle) {
  const auto policy = std::make_shared<OneCore>();
  Config config = embedded(1);
  config.policy = policy;
  const Runtime runtime(config);
  std::atomic<bool> isBusy = false;
  std::atomic<bool> isStalled = false;
  std::atomic<bool> isOver = false;
  const ThreadId busy = start(
      [&] {
        for (; !isOver; yield()) isBusy = currentCore() == 1;
      },
      kOnCore1);
  await([&] { return isBusy.load(); });
  const ThreadId culprit = start([&] {
    isStalled = true;
    spinUntil(isOver);
  });
  await([&] { return isStalled.load(); });
  const ThreadId stuck = start([] {});
  policy->isShared = true;
  EXPECT_TRUE(join(stuck, 30s));
  isOver = true;
  joinAll({busy, culprit});
}

// qemu-user cannot start threads in a forked child.
#ifndef WEFT_EMULATED
// Runs `program` in a child process until that has written to standard error, which it must do
// with text that matches `pattern`.
void expectReport(const Body& program, const char* pattern) {
  const auto runUntilReport = [&] {
    std::thread([] {
      await([] { return ::lseek(STDERR_FILENO, 0, SEEK_CUR) > 0; });
      ::flockfile(stderr);
      std::_Exit(0);
    }).detach();
    program();
  };
  EXPECT_EXIT(runUntilReport(), testing::ExitedWithCode(0), pattern);
}

void leaveAWaiterAndThrow() {
  start([] { block(); });
  throw std::domain_error("no database");
}

TEST(HeldUpExceptionDeathTest, IsReportedWithItsTextByRun) {
  expectReport([] { run(embedded(0), leaveAWaiterAndThrow); }, "threw: no database.*1 has not");
}

TEST(HeldUpExceptionDeathTest, IsReportedByATaskGroupWhoseTaskIgnoresTheStop) {
  const auto program = [] {
    TaskGroup tasks;
    tasks.spawn([] { block(); });
    throw std::domain_error("no database");
  };
  expectReport([&] { run(embedded(0), program); }, "leaving the scope of a weft::TaskGroup");
}

TEST(HeldUpExceptionDeathTest, IsReportedByARuntimeThatItUnwinds) {
  expectReport(
      [] {
        const Runtime runtime(embedded(0));
        leaveAWaiterAndThrow();
      },
      "an exception is leaving.*1 has not");
}
#endif

}  // namespace
}  // namespace weft::test
