// Starting, stopping, settings, fork and signals.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "cores/embedded_allocator.h"
#include "support/cpu_list.h"
#include "test_runtime.h"
#include "thread/context.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

Config embedded(int minCores = 0) { return {.socket = "none", .minCores = minCores}; }

std::string errorOf(const Body& body) {
  try {
    body();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "no error";
}

std::ptrdiff_t entriesOf(const char* folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

TEST(Lifecycle, StartsAgainAndAgainAndLeavesNothingBehind) {
  run(embedded(), [] {});
  const auto descriptors = entriesOf("/proc/self/fd");
  const auto kernelThreads = entriesOf("/proc/self/task");
  ThreadId ofLastRun;
  for (int round = 0; round < 6; ++round) {
    const int result = run(embedded(round % 3), [&] {
      signal(ofLastRun);
      EXPECT_TRUE(join(std::exchange(ofLastRun, thisThread())));
      EXPECT_FALSE(block(0s));
      return round;
    });
    EXPECT_EQ(result, round);
  }
  EXPECT_THROW(run(embedded(), [] { throw std::domain_error("failed"); }), std::domain_error);
  EXPECT_EQ(entriesOf("/proc/self/fd"), descriptors);
  await([&] { return entriesOf("/proc/self/task") <= kernelThreads; });
}

TEST(Lifecycle, StoppingWaitsForThreadsThatNobodyJoins) {
  bool ended = false;
  run(embedded(), [&] {
    start([&] {
      sleep(kUntilParked);
      start([&] { ended = true; });
    });
  });
  EXPECT_TRUE(ended);
}

TEST(Lifecycle, ASecondRuntimeIsRefusedAndTheFirstGoesOn) {
  const Runtime first(embedded());
  EXPECT_THROW(Runtime{embedded()}, std::logic_error);
  EXPECT_EQ(async([] { return 1; }).get(), 1);
}

TEST(Settings, BadOnesNameTheirVariable) {
  const auto startWith = [](const char* name, const char* value) {
    ::setenv(name, value, 1);
    const auto error = errorOf([] { run([] {}); });
    ::unsetenv(name);
    return error;
  };
  for (const auto& [name, value] : {std::pair{"WEFT_MIN_CORES", "two"},
                                    {"WEFT_MAX_CORES", "-1"},
                                    {"WEFT_PRIORITY", "8"},
                                    {"WEFT_LEND", "2"},
                                    {"WEFT_MODE", "fast"},
                                    {"WEFT_POLICY", "fastest"},
                                    {"WEFT_STACK_SIZE", "1"},
                                    {"WEFT_STALL_THRESHOLD_MS", "99999999999999999999"},
                                    {"WEFT_MAX_BLOCKING_CALLS", "0"}}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, name, startWith(name, value));
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "/nonexistent/arbiter.sock",
                      startWith("WEFT_SOCKET", "/nonexistent/arbiter.sock"));
  EXPECT_EQ(startWith("WEFT_SOCKET", "none"), "no error");
}

TEST(Settings, ALinkedProgramHasDedicatedCoresUnlessItChooses) {
  EXPECT_EQ(Config::fromEnvironment().mode, Mode::kDedicated);
  ::setenv("WEFT_LEND", "1", 1);
  EXPECT_TRUE(Config::fromEnvironment().lend);
  for (const auto& [text, mode] : {std::pair{"auto", Mode::kAuto},
                                   {" Lend\r", Mode::kLend},
                                   {"DEDICATED", Mode::kDedicated}}) {
    ::setenv("WEFT_MODE", text, 1);
    EXPECT_EQ(Config::fromEnvironment().mode, mode) << text;
    EXPECT_FALSE(Config::fromEnvironment().lend) << text;
  }
  ::unsetenv("WEFT_MODE");
  ::unsetenv("WEFT_LEND");
}

TEST(EmbeddedAllocator, GivesNoMoreCoresThanTheProcessMayUse) {
  const support::CpuList all = support::getAffinity();
  const support::CpuList one{all.back()};
  ASSERT_TRUE(support::setAffinity(one));
  run(embedded(1000), [&] {
    await([] { return currentCore() != kSharedCore; });
    sleep(kUntilParked);
    EXPECT_EQ(heldCores().size(), 1U);
    EXPECT_EQ(support::getAffinity(), one);
  });
  support::setAffinity(all);
}

TEST(EmbeddedAllocator, StaysWithinTheCpuQuotaOfEveryEnclosingGroup) {
  const fs::path root = fs::path(testing::TempDir()) / ("weft-quota-" + std::to_string(::getpid()));
  const auto write = [&](const char* path, const char* text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  const int cpus = static_cast<int>(support::getAffinity().size());
  EXPECT_EQ(detail::usableCpus(root), cpus);

  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(detail::usableCpus(root), cpus);
  write("sys/fs/cgroup/outer/cpu.max", "150000 100000\n");
  EXPECT_EQ(detail::usableCpus(root), 1);

  write("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/job\n");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(detail::usableCpus(root), cpus);
  write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(detail::usableCpus(root), 0);
  fs::remove_all(root);
}

TEST(DefaultPolicy, TakesACoreUnderLoadThenGivesItBackAndSleeps) {
  const Runtime runtime(embedded());
  for (int peak = 0; peak < 2; ++peak) {
    std::atomic<bool> stop = false;
    const ThreadId load = start([&] {
      for (; !stop; yield()) spinFor(20us);
    });
    await([] { return !heldCores().empty(); });
    stop = true;
    join(load);
    await([] { return heldCores().empty(); });
  }
  // A thread that waits costs nothing either: the process comes to use no CPU time at all.
  const ThreadId waiter = start([] { block(); });
  await([] {
    const std::clock_t before = std::clock();
    sleep(100ms);
    return std::clock() - before < CLOCKS_PER_SEC / 1000;
  });
  EXPECT_TRUE(heldCores().empty());
  signal(waiter);
}

int exitStatusOf(pid_t child) {
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

TEST(Fork, TheChildHasNoRuntimeAndHangsOnNothing) {
  const TestRuntime runtime(2);
  const ThreadId waiter = start([] { block(); });
  const auto forkAndCheck = [&] {
    const pid_t child = ::fork();
    if (child == 0) {
      ::alarm(60);
      signal(waiter);
      yield();
      sleep(1ms);
      const bool refused = errorOf([] { (void)createThread([] {}); }).starts_with("no Weft") &&
                           errorOf([&] { join(waiter); }).starts_with("cannot join");
      ::_exit(refused && currentCore() == kNoCore ? 7 : 1);
    }
    EXPECT_EQ(runBlocking([&] { return exitStatusOf(child); }), 7);
  };
  forkAndCheck();
  onUserThread(forkAndCheck);
  EXPECT_FALSE(join(waiter, 0s));
  signal(waiter);
}

// Sanitizers and qemu-user cannot start threads in the child of a process that had some.
#if !defined(WEFT_ASAN) && !defined(WEFT_TSAN) && !defined(WEFT_EMULATED)
TEST(Fork, TheChildMayStartItsOwnRuntimeAndEndsWithItsThread) {
  const TestRuntime runtime(1);
  pid_t child = 0;
  onUserThread([&] {
    child = ::fork();
    if (child != 0) return;
    ::alarm(60);
    if (run(embedded(1), [] { return async([] { return 5; }).get(); }) != 5) ::_exit(1);
  });
  EXPECT_EQ(exitStatusOf(child), 0);
}
#endif

std::atomic<int> handled = 0;

TEST(Signals, AHandlerRunsOnACoreAndCutsNoWaitShort) {
  struct sigaction action {};
  action.sa_handler = [](int) { ++handled; };
  ::sigaction(SIGUSR1, &action, nullptr);
  for (const int cores : {0, 1}) {
    const TestRuntime runtime(cores);
    const pthread_t core = async([] { return ::pthread_self(); }).get();
    const pthread_t plain = ::pthread_self();
    const auto waitOut = [] {
      const auto begin = Clock::now();
      EXPECT_FALSE(block(30ms));
      EXPECT_GE(Clock::now() - begin, 30ms);
    };
    const ThreadId waiter = start(waitOut);
    const ThreadId sender = start([&] {
      for (int round = 0; round < 10; ++round) {
        const int before = handled;
        runBlocking([&] { ::pthread_kill(round % 2 == 0 ? core : plain, SIGUSR1); });
        await([&] { return handled > before; });
      }
    });
    waitOut();
    joinAll({waiter, sender});
  }
  EXPECT_EQ(handled, 20);
}

}  // namespace
}  // namespace weft::test
