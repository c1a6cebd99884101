// What each stock policy decides, on a simulated machine.

#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>

#include "policies/conformance/simulated_control.h"
#include "weft/policies.h"

namespace weft {
namespace {

using Load = policies::SimulatedControl::Load;
constexpr int kTicksPerSecond = 200;

struct Machine {
  Machine(const char* name, int cores) : policy(makePolicy(name)), control(*policy, 0, cores) {
    policy->start(control);
  }
  int held() const { return static_cast<int>(control.available().size()); }
  int sizeOf(ThreadClass pool) const { return static_cast<int>(policy->getCores(pool).size()); }

  const std::shared_ptr<CorePolicy> policy;
  policies::SimulatedControl control;
};

// One of `cores` that share `demand` cores' worth of work, each as an M/M/1 queue.
Load queueing(double demand, int cores) {
  const double busy = std::min(demand / std::max(cores, 1), 0.98);
  // The share of requests that take over 20 mean service times.
  const double late = std::exp(-20 * (1 - busy));
  const double requests = 2000 * busy;
  return {busy, busy / (1 - busy), std::lround(requests), std::lround(requests * late)};
}

TEST(PolicyNames, BadOnesAreRefusedWithTheForms) {
  for (const char* name : {"",
                           "Default",
                           "default:",
                           "fixed",
                           "fixed:",
                           "fixed:-1",
                           "fixed:2x",
                           "latency",
                           "latency:p99",
                           "latency:p99=100",
                           "latency:99=1ms",
                           "latency:p100=1ms",
                           "latency:p99=0us",
                           "latency:pnan=1ms",
                           "latency:p99=1e30s",
                           "latency:p99=-1ms",
                           "partitioned",
                           "partitioned:any,",
                           "partitioned:,any",
                           "partitioned:node",
                           "partitioned:node-1",
                           "partitioned:node5000"}) {
    EXPECT_THROW(makePolicy(name), std::invalid_argument) << name;
  }
  try {
    makePolicy("\x1b[2J");
  } catch (const std::invalid_argument& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "latency:p99=100us", error.what());
    EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "\x1b", error.what());
  }
}

TEST(FixedPolicy, AsksForItsCoresUnderAnyLoad) {
  Machine machine("fixed:3", 8);
  for (const double demand : {0.0, 50.0, 0.0}) {
    EXPECT_EQ(machine.control.requested(), 3);
    machine.control.followRequest(8);
    machine.control.tick([&](CoreId) { return queueing(demand, 3); });
  }
  EXPECT_EQ(machine.sizeOf(kDefaultClass), 3);
}

class LatencyPolicy : public testing::Test {
 protected:
  struct Outcome {
    double meanCores = 0;
    double lateShare = 0;
    int changes = 0;
  };

  Outcome carry(int seconds, const std::function<Load(int cores)>& loadOn) {
    Outcome outcome;
    double latencies = 0;
    for (int tick = 0; tick < seconds * kTicksPerSecond; ++tick) {
      const int cores = machine_.held();
      const Load load = loadOn(cores);
      machine_.control.tick(
          [&](CoreId core) { return (core == kSharedCore) == (cores == 0) ? load : Load(); });
      machine_.control.followRequest(64);
      outcome.meanCores += cores / static_cast<double>(seconds * kTicksPerSecond);
      outcome.lateShare += static_cast<double>(load.overTarget);
      latencies += static_cast<double>(load.latencies);
      outcome.changes += machine_.held() != cores ? 1 : 0;
    }
    outcome.lateShare /= std::max(latencies, 1.0);
    return outcome;
  }

  Outcome carry(int seconds, double demand) {
    return carry(seconds, [demand](int cores) { return queueing(demand, cores); });
  }

  Machine machine_{"reported-latency:p99=1ms", 64};
};

TEST_F(LatencyPolicy, SettlesOnTheFewestCoresThatHoldTheTarget) {
  for (const double demand : {3.0, 30.0, 10.0, 1.0}) {
    // From the model: 1% are late at a utilisation of 0.77.
    const double fewest = std::ceil(demand / 0.77);
    carry(3, demand);
    const Outcome outcome = carry(30, demand);
    EXPECT_LE(outcome.lateShare, 0.01) << demand;
    EXPECT_GE(outcome.meanCores, fewest - 0.1) << demand;
    EXPECT_LE(outcome.meanCores, fewest * 1.1 + 0.1) << demand;
    EXPECT_LE(outcome.changes, 8) << demand;
  }
  carry(3, 0.0);
  EXPECT_EQ(machine_.held(), 0);
}

TEST_F(LatencyPolicy, AddsNoCoresForLatencyThatIsNotQueueing) {
  carry(10, [](int cores) {
    return Load{0.2 / std::max(cores, 1), 0.2 / std::max(cores, 1), 9, 9};
  });
  EXPECT_LE(carry(10, [](int) { return Load{0.2, 0.2, 9, 9}; }).meanCores, 1.01);
}

TEST_F(LatencyPolicy, BacksOffFromTheSharedCoreThoughItsLoadReadsHigher) {
  const Outcome outcome = carry(30, [](int cores) {
    return cores == 0 ? Load{0.1, 0.1, 100, 10} : Load{0.06, 0.06, 100, 0};
  });
  // One grant, and a try after 4, 8 and 16 s.
  EXPECT_LE(outcome.changes, 7);
  EXPECT_GE(outcome.changes, 3);
  EXPECT_LE(outcome.lateShare, 0.01);
}

// Returns how many ticks pass under `loadOn` until the policy asks for more cores than it holds.
int ticksUntilGrowth(Machine& machine, const std::function<Load(CoreId)>& loadOn) {
  int ticks = 0;
  for (; machine.control.requested() <= machine.held() && ticks < kTicksPerSecond; ++ticks) {
    machine.control.tick(loadOn);
  }
  return ticks;
}

TEST(StuckCores, BringAnotherWhateverCameBefore) {
  for (const char* name : {"default", "latency:p99=100us", "reported-latency:p99=1ms"}) {
    for (const int quietTicks : {0, 60, 150}) {
      Machine machine(name, 8);
      for (int tick = 0; tick < quietTicks; ++tick) {
        machine.control.tick([&](CoreId) { return Load{.latencies = tick % 50 == 0 ? 1 : 0}; });
      }
      // One thread keeps the shared core. Then another keeps the new core, with a third behind it.
      const auto stuck = [](CoreId core) { return Load{1, core == kSharedCore ? 1.0 : 2.0}; };
      for (const int cores : {1, 2}) {
        EXPECT_LE(ticksUntilGrowth(machine, stuck), 6) << name << ", core " << cores;
        machine.control.followRequest(cores);
      }
    }
  }
}

TEST_F(LatencyPolicy, ActsOnAFewMissesThatKeepComing) {
  // 50 requests a second, of which 2 are late on the shared core.
  int tick = 0;
  const Outcome outcome = carry(60, [&](int cores) {
    ++tick;
    return Load{0.05, 0.05, tick % 4 == 0 ? 1 : 0, cores == 0 && tick % 100 == 0 ? 1 : 0};
  });
  EXPECT_LE(outcome.lateShare, 0.01);
  carry(3, 0.0);
  EXPECT_EQ(machine_.held(), 0);
}

class PartitionedPolicy : public testing::Test {
 protected:
  // Runs for two seconds with each pool's demand, while at most `limit` cores are granted.
  static void carry(Machine& machine, const std::vector<double>& demands, int limit) {
    for (int tick = 0; tick < 2 * kTicksPerSecond; ++tick) {
      machine.control.tick([&](CoreId core) {
        for (ThreadClass pool = 0; pool < std::ssize(demands); ++pool) {
          if (demands[pool] == 0) continue;
          const CoreList& cores = machine.policy->getCores(pool);
          if (core == kSharedCore ? cores.size() == 0 : cores.contains(core)) {
            return queueing(demands[pool], static_cast<int>(cores.size()));
          }
        }
        return Load();
      });
      machine.control.followRequest(limit);
    }
    EXPECT_TRUE(machine.control.violations.empty());
  }
};

TEST_F(PartitionedPolicy, MovesCoresToThePoolThatNeedsThem) {
  Machine machine("partitioned:any,any,any", 16);
  carry(machine, {6, 0.3, 0}, 8);
  EXPECT_EQ(machine.sizeOf(0), 7);
  EXPECT_EQ(machine.sizeOf(1), 1);
  EXPECT_EQ(machine.sizeOf(2), 0);
  carry(machine, {0.3, 0, 6}, 8);
  EXPECT_EQ(machine.sizeOf(0), 1);
  EXPECT_EQ(machine.sizeOf(2), 7);
  carry(machine, {9, 9, 9}, 9);
  for (const ThreadClass pool : {0, 1, 2}) EXPECT_EQ(machine.sizeOf(pool), 3);
  EXPECT_EQ(&machine.policy->getCores(40), &machine.policy->getCores(0));
}

TEST_F(PartitionedPolicy, KeepsATiedPoolOnItsNodeAndAsksForCoresThere) {
  Machine machine("partitioned:node1", 8);
  carry(machine, {0.3}, 8);
  EXPECT_EQ(machine.control.requestedByNode(), (std::vector{0, 1}));
  // This machine grants the wrong node first.
  ASSERT_EQ(machine.control.available(), std::set{1});
  EXPECT_EQ(machine.sizeOf(0), 0);
  EXPECT_FALSE(machine.control.isEnabled(1));
  machine.control.grant(5);
  EXPECT_TRUE(machine.policy->getCores(0).contains(5));
  EXPECT_EQ(machine.sizeOf(0), 1);
}

TEST_F(PartitionedPolicy, APoolThatIsNotTiedTradesItsCoreForOneOnAnotherNode) {
  Machine machine("partitioned:any,node0", 2);
  carry(machine, {0.3, 0}, 2);
  ASSERT_TRUE(machine.policy->getCores(0).contains(1));
  carry(machine, {0.3, 0.3}, 2);
  EXPECT_TRUE(machine.policy->getCores(0).contains(2));
  EXPECT_TRUE(machine.policy->getCores(1).contains(1));
}

}  // namespace
}  // namespace weft
