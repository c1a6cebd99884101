// Exclusive and background threads, and what a policy can do to a core.

#include <array>
#include <ctime>

#include "cores/cpu_location.h"
#include "cores/embedded_allocator.h"
#include "support/cpu_list.h"
#include "test_runtime.h"
#include "weft/c.h"

namespace weft::test {
namespace {

// A thread that yields and waits until it is stopped, and shows where it last ran.
class Roamer {
 public:
  explicit Roamer(ThreadClass threadClass, Clock::duration pause = 0s)
      : thread_(createThreadWithClass(threadClass, [this, pause] {
          for (; !stop_; sleep(pause)) core = currentCore();
        })) {
    if (thread_) await([&] { return core != kNoCore; });
  }
  ~Roamer() {
    stop_ = true;
    join(thread_);
  }
  bool exists() const { return static_cast<bool>(thread_); }
  void awaitCore(CoreId expected) const {
    await([&] { return core == expected; });
  }

  std::atomic<CoreId> core = kNoCore;

 private:
  std::atomic<bool> stop_ = false;
  const ThreadId thread_;
};

Config withCores(int cores, const char* policy = "default") {
  return {.policy = makePolicy(policy),
          .coreSource = std::make_shared<detail::EmbeddedAllocator>(cores)};
}

TEST(Exclusive, AThreadHasItsCoreToItselfAcrossLongWaits) {
  const TestRuntime runtime(2);
  const Roamer first(kDefaultClass);
  const Roamer second(kDefaultClass);
  onUserThread(
      [&] {
        const CoreId own = currentCore();
        ASSERT_GT(own, kSharedCore);
        for (const Roamer* normal : {&first, &second}) normal->awaitCore(3 - own);
        for (int round = 0; round < 5; ++round) {
          sleep(kUntilParked);
          EXPECT_EQ(currentCore(), own);
          EXPECT_EQ(async(currentCore).get(), 3 - own);
        }
      },
      kExclusiveClass);
}

TEST(Exclusive, AsManyAsCoresLeaveTheSharedCoreToOthersAndOneMoreIsRefused) {
  const Runtime runtime(withCores(2));
  {
    const Roamer first(kExclusiveClass, 1ms);
    std::optional<Roamer> second(std::in_place, kExclusiveClass, 1ms);
    await([&] { return first.core > 0 && second->core > 0 && first.core + second->core == 3; });
    EXPECT_FALSE(Roamer(kExclusiveClass).exists());
    const auto normal = [] {
      spinFor(30ms);
      sleep(kUntilParked);
      return currentCore();
    };
    EXPECT_EQ(async(normal).get(), kSharedCore);
    second.reset();
    EXPECT_TRUE(Roamer(kExclusiveClass, 1ms).exists());
  }
  await([] { return heldCores().empty(); });
}

TEST(Exclusive, AThreadThatLosesItsCoreGetsTheNextOne) {
  TestRuntime runtime(1);
  const Roamer exclusive(kExclusiveClass);
  const Roamer normal(kDefaultClass);
  exclusive.awaitCore(1);
  runtime.setCores(0);
  exclusive.awaitCore(kSharedCore);
  runtime.setCores(2);
  await([&] { return exclusive.core > 0 && normal.core == 3 - exclusive.core; });
  runtime.setCores(1);
  exclusive.awaitCore(1);
  normal.awaitCore(kSharedCore);
}

TEST(Exclusive, APollingThreadKeepsItsCoreWhenThePoolShrinks) {
  const Runtime runtime(withCores(2));
  std::optional<Roamer> load(std::in_place, kDefaultClass);
  await([&] { return load->core > kSharedCore; });
  std::atomic<bool> stop = false;
  const ThreadId poller = start([&] { spinUntil(stop); }, kExclusiveClass);
  await([] { return heldCores().size() == 2; });
  load.reset();
  // Its core could not have left, since it never yields.
  await([] { return heldCores().size() == 1; });
  onUserThread([] { sleep(kUntilParked); });
  stop = true;
  join(poller);
}

TEST(Exclusive, AThreadIsNotLeftBehindOneThatNeverYields) {
  const Runtime runtime(withCores(2, "fixed:1"));
  await([] { return heldCores().size() == 1; });
  std::atomic<bool> spinning = false;
  std::atomic<bool> stop = false;
  const ThreadId spinner = start([&] {
    await([] { return currentCore() > kSharedCore; });
    spinning = true;
    spinUntil(stop);
  });
  await([&] { return spinning.load(); });
  EXPECT_TRUE(join(start([] {}, kExclusiveClass), 30s));
  stop = true;
  join(spinner);
}

TEST(Background, ThreadsThatNeverYieldHoldUpNoOthersAndBringNoCore) {
  for (const int cores : {0, 1}) {
    const Runtime runtime(withCores(cores));
    std::atomic<bool> stop = false;
    std::vector<ThreadId> threads(5);
    for (ThreadId& thread : threads) {
      thread = start(
          [&] {
            sleep(kUntilParked);
            EXPECT_EQ(currentCore(), kBackgroundCore);
            spinUntil(stop);
          },
          kBackgroundClass);
    }
    for (int round = 0; round < 3; ++round) onUserThread([] { sleep(kUntilParked); });
    await([] {
      return heldCores().empty() && statistics(std::array{kBackgroundCore}).utilization() > 0.5;
    });
    stop = true;
    joinAll(threads);
  }
}

TEST(Background, MoreThanACoresWorthAllWakeThereAndShareLocksWithOthers) {
  const TestRuntime runtime(1);
  Semaphore gate;
  std::atomic<int> woken = 0;
  std::vector<ThreadId> threads(200);
  for (ThreadId& thread : threads) {
    thread = start([&] { woken += gate.acquire() && currentCore() == kBackgroundCore ? 1 : 0; },
                   kBackgroundClass);
  }
  onUserThread([&] { gate.release(200); });
  joinAll(threads);
  EXPECT_EQ(woken, 200);
}

// Two cores for all classes, and a way to act as the policy.
class Puppet final : public CorePolicy {
 public:
  void act(const std::function<void(CoreControl&, CoreList&)>& action) {
    pending_ = &action;
    await([&] { return pending_ == nullptr; });
  }

 private:
  void start(CoreControl& control) override { control_ = &control; }
  const CoreList& getCores(ThreadClass) override { return cores_; }
  void coreAvailable(CoreId core) override { cores_.add(core); }
  void coreUnavailable(CoreId core) override { cores_.remove(core); }
  void tick() override {
    if (pending_ == nullptr) return;
    (*pending_)(*control_, cores_);
    pending_ = nullptr;
  }

  CoreControl* control_ = nullptr;
  CoreList cores_{2};
  std::atomic<const std::function<void(CoreControl&, CoreList&)>*> pending_ = nullptr;
};

class PolicyCalls : public testing::Test {
 protected:
  void SetUp() override {
    await([] { return heldCores().size() == 2; });
  }
  int threadsOn(CoreId core) {
    int count = 0;
    puppet_->act([&](CoreControl& control, CoreList&) { count = control.threadsOnCore(core); });
    return count;
  }

  const std::shared_ptr<Puppet> puppet_ = std::make_shared<Puppet>();
  const Runtime runtime_{{.minCores = 2, .policy = puppet_, .coreSource = withCores(2).coreSource}};
};

TEST_F(PolicyCalls, ADisabledCoreKeepsItsThreadsUntilTheyAreMigrated) {
  puppet_->act([](CoreControl& control, CoreList&) { control.disableCreationsOnCore(2); });
  const Roamer roamer(kDefaultClass);
  EXPECT_EQ(roamer.core, 1);
  EXPECT_EQ(threadsOn(1), 1);
  for (int round = 0; round < 3; ++round) EXPECT_EQ(async(currentCore).get(), 1);

  puppet_->act([](CoreControl& control, CoreList&) {
    control.enableCreationsOnCore(2);
    control.disableCreationsOnCore(1);
    control.migrateThreadsFromCore(1);
  });
  roamer.awaitCore(2);
  EXPECT_EQ(threadsOn(1), 0);
}

TEST_F(PolicyCalls, ThreadsLeaveACoreThatLeavesTheirList) {
  const Roamer roamer(kDefaultClass);
  const CoreId first = roamer.core;
  puppet_->act([&](CoreControl&, CoreList& cores) { cores.remove(first); });
  roamer.awaitCore(3 - first);
}

// A fifth of a CPU, where polling would take two.
void awaitLowCpuUse() {
  await([] {
    const std::clock_t before = std::clock();
    sleep(100ms);
    return std::clock() - before < CLOCKS_PER_SEC / 50;
  });
}

TEST_F(PolicyCalls, IdledCoresSleepUntilTheyAreEnabled) {
  const Roamer roamer(kDefaultClass, 20ms);
  puppet_->act([](CoreControl& control, CoreList&) {
    for (const CoreId core : {1, 2}) control.idleCore(core);
  });
  roamer.awaitCore(kSharedCore);
  awaitLowCpuUse();
  EXPECT_EQ(heldCores().size(), 2U);
  puppet_->act([](CoreControl& control, CoreList&) { control.enableCreationsOnCore(2); });
  roamer.awaitCore(2);
}

TEST_F(PolicyCalls, WatchedLatenciesAreCounted) {
  const auto watch = [&](LatencySource source) {
    puppet_->act([&](CoreControl& control, CoreList& cores) {
      cores.remove(2);
      control.watchLatency(source, 50us);
    });
  };
  reportLatency(1s);
  watch(LatencySource::kReported);
  onThreads(2, 1, [](int index) { reportLatency(49us + index * 1us); });
  EXPECT_EQ(statistics().latencySamples, 3);
  EXPECT_EQ(statistics().latenciesOverTarget, 1);
  const auto onSharedCore = statistics({&kSharedCore, 1}).latencySamples;
  onUserThread([] { weft_report_latency(1); }, kBackgroundClass);
  EXPECT_EQ(statistics({&kSharedCore, 1}).latencySamples, onSharedCore + 1);

  watch(LatencySource::kSchedulingDelay);
  const Statistics before = statistics();
  onUserThread([] {
    for (int round = 0; round < 40; ++round, yield()) {
      for (int child = 0; child < 20; ++child) start([] {});
      spinFor(60us);
    }
  });
  await([] { return statistics().threadsCompleted == statistics().threadsCreated; });
  const Statistics delays = statistics() - before;
  EXPECT_GT(delays.latencySamples, 800 / 8 / 3);
  EXPECT_LT(delays.latencySamples, 800);
  // A thread that was taken over counts from then on.
  EXPECT_GT(delays.latenciesOverTarget, delays.latencySamples / 2);
}

TEST(LatencyTarget, BringsCoresForQueueingAndReturnsThem) {
  const Runtime runtime(withCores(2, "latency:p90=20us"));
  await([] {
    for (int child = 0; child < 40; ++child) start([] { spinFor(50us); });
    return heldCores().size() == 2;
  });
  await([] { return heldCores().empty(); });
}

TEST(Partitions, KeepTheirClassesApart) {
  const Runtime runtime(withCores(2, "partitioned:any,any"));
  const Roamer first(0);
  const Roamer second(1);
  await([&] { return first.core > 0 && second.core == 3 - first.core; });
  EXPECT_EQ(async(currentCore, 1).get(), second.core);
}

using Lending = testing::TestWithParam<Mode>;
INSTANTIATE_TEST_SUITE_P(Modes, Lending, testing::Values(Mode::kLend, Mode::kAuto));

TEST_P(Lending, IdleCoresSleepYetServeEveryKindOfWakeUp) {
  Config config = withCores(2, "fixed:2");
  config.mode = GetParam();
  const Runtime runtime(config);
  await([] { return heldCores().size() == 2; });
  onThreads(6, 1, [](int index) {
    for (int round = 0; round < 20; ++round) {
      sleep(100us * index);
      EXPECT_GT(async(currentCore).get(), kSharedCore);
    }
  });
  awaitLowCpuUse();
  EXPECT_EQ(heldCores().size(), 2U);
}

TEST(Locations, ComeFromTheKernel) {
  const int cpu = support::getAffinity().back();
  const CoreLocation location = detail::locateCpu(cpu);
  EXPECT_EQ(location.cpu, cpu);
  EXPECT_GE(location.physicalCore, 0);
  EXPECT_LE(location.physicalCore, cpu);
  EXPECT_GE(location.numaNode, 0);
  EXPECT_EQ(detail::locateCpu(cpu, "/nonexistent").numaNode, -1);
}

}  // namespace
}  // namespace weft::test
