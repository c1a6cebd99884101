// The broker, on simulated time and with threads that only note what is done to them.
#include "daemon/decide/broker.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <list>
#include <map>
#include <numeric>
#include <set>

#include "machines.h"

namespace weft::arbiter {
namespace {

using namespace std::chrono_literals;

class World {
 public:
  struct App;

  struct Thread final : Broker::Thread {
    Thread(World& within, App& owner) : world(within), app(owner) {}

    void prepare(int next) override {
      world.require(asleep, "a thread that was awake was prepared");
      cpu = next;
    }
    void wakeEarly() override {}
    Outcome grant(int granted, bool lent) override {
      if (refusesGrants || (lent && refusesRealTime)) {
        moveToReserved();
        return refusesGrants ? Outcome::kNotConfined : Outcome::kRealTimeRefused;
      }
      world.checkGrant(*this, granted, lent);
      cpu = granted;
      world.require(!isProtected, "a thread got a core before its last grant had ended");
      onLoan = lent;
      if (lent) completeGrant();
      asleep = askedToRelease = false;
      return Outcome::kGranted;
    }
    void completeGrant() override {
      for (const App& other : world.apps) {
        for (const Thread& thread : other.threads) {
          world.require(&thread == this || !thread.isProtected || thread.protectedOn != cpu,
                        "two threads were protected on one core");
        }
      }
      isProtected = true;
      protectedOn = cpu;
    }
    void setEmptied(bool now) override {
      world.require(onLoan, "a dedicated core was opened to the application's other threads");
      emptied = now;
    }
    void endGrant() override { isProtected = onLoan = emptied = false; }
    void askToRelease() override { askedToRelease = true; }
    void moveToReserved() override {
      world.require(!isProtected, "protection outlasted a grant");
      cpu = -1;
    }
    void preempt() override {
      world.require(askedToRelease, "a core was taken without notice");
      moveToReserved();
    }

    World& world;
    App& app;
    // What it is confined to, or -1.
    int cpu = -1;
    bool asleep = false;
    bool askedToRelease = false;
    bool refusesGrants = false;
    bool refusesRealTime = false;
    bool isProtected = false;
    int protectedOn = -1;
    bool onLoan = false;
    bool emptied = false;
  };

  struct App : Broker::App {
    CpuList cpus() const {
      std::set<int> held;
      for (const Thread& thread : threads) held.insert(thread.asleep ? -1 : thread.cpu);
      return {held.upper_bound(-1), held.end()};
    }
    std::list<Thread> threads;
  };

  explicit World(const Topology& topology) { setMachine(topology); }

  void setMachine(const Topology& topology) {
    cpus_.clear();
    for (const Cpu& cpu : topology) cpus_[cpu.id] = cpu;
    changingMachine_ = true;
    broker.setMachine(topology, idsOf(topology), chooseReserved(idsOf(topology), {}));
    changingMachine_ = false;
    settle();
  }

  App& addApp(int threads, const CoreRequest& request, Rights rights = {}, Account user = 0) {
    App& app = apps.emplace_back();
    app.user = user;
    app.rights = rights;
    broker.addApp(app);
    while (threads-- > 0) block(app.threads.emplace_back(*this, app));
    ask(app, request);
    return app;
  }

  void remove(App& app) {
    for (Thread& thread : app.threads) broker.removeThread(thread, now);
    broker.removeApp(app);
    apps.remove_if([&](const App& other) { return &other == &app; });
    settle();
  }

  void ask(App& app, const CoreRequest& request) {
    app.request = request;
    broker.demandsChanged();
    settle();
  }

  void block(Thread& thread) {
    thread.asleep = true;
    thread.askedToRelease = false;
    broker.threadBlocked(thread.app, thread, now);
    settle();
  }

  // Has every thread that is asked for its core give it up. False if that never ends.
  bool cooperate() {
    for (int round = 0; round < 100; ++round) {
      bool any = false;
      for (App& app : apps) {
        for (Thread& thread : app.threads) {
          if (!thread.askedToRelease) continue;
          block(thread);
          any = true;
        }
      }
      if (!any) return true;
    }
    return false;
  }

  void pass(Duration time) {
    const TimePoint end = now + time;
    while (due <= end) {
      now = due;
      settle();
    }
    now = end;
  }

  CpuList unmanaged;
  Broker broker{[this](const CpuList& cpus) { setUnmanaged(cpus); }};
  std::list<App> apps;
  TimePoint now = TimePoint{} + 1h;
  TimePoint due = kNever;
  // The first rule that the broker broke.
  std::string violation;

 private:
  void settle() { due = broker.settle(now); }

  void require(bool holds, const char* otherwise) {
    if (!holds && violation.empty()) violation = otherwise;
  }

  void setUnmanaged(const CpuList& cpus) {
    unmanaged = cpus;
    require(contains(cpus, cpus_.begin()->first), "the reserved core became managed");
    for (const App& app : apps) {
      for (const Thread& thread : app.threads) {
        require(changingMachine_ || thread.asleep || thread.onLoan || !contains(cpus, thread.cpu),
                "a held core became unmanaged");
      }
    }
  }

  void checkGrant(const Thread& thread, int cpu, bool lent) {
    require(thread.asleep, "a thread that was awake got a core");
    require(cpus_.contains(cpu), "an offline CPU was granted");
    require(lent || !contains(unmanaged, cpu), "an unmanaged CPU was dedicated");
    const CoreRequest& request = thread.app.request;
    for (const App& app : apps) {
      for (const int held : app.cpus()) {
        require(held != cpu, "a CPU was granted twice");
        if (&app == &thread.app) {
          require(!request.singleNUMAOnly || cpus_.at(held).node == cpus_.at(cpu).node,
                  "an application spans nodes");
        } else if (request.noSharedCores || app.request.noSharedCores) {
          require(cpus_.at(held).core != cpus_.at(cpu).core, "a physical core is shared");
        }
      }
    }
    for (const int other : unmanaged) {
      require(!request.noSharedCores || cpus_.at(other).core != cpus_.at(cpu).core,
              "a physical core is shared with unmanaged work");
    }
  }

  std::map<int, Cpu> cpus_;
  bool changingMachine_ = false;
};

class BrokerTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(world.violation, ""); }
  World world{loadTopology("core:2 pu:1")};
};

TEST_F(BrokerTest, HandsACoreOnAsSoonAsItIsReleased) {
  auto& low = world.addApp(1, cores(1, 5));
  auto& high = world.addApp(1, cores(1, 2));
  EXPECT_TRUE(low.threads.front().askedToRelease);
  EXPECT_EQ(high.cpus(), CpuList{});
  world.block(low.threads.front());
  EXPECT_EQ(high.cpus(), CpuList{1});
  EXPECT_EQ(low.threads.front().cpu, -1);
  EXPECT_EQ(world.broker.forcedReleases(), 0u);
}

TEST_F(BrokerTest, CountsTheTimeSpentShortOfCoresAndTheTimeThatNobodyHeldACpu) {
  auto& app = world.addApp(1, {});
  world.pass(1s);
  world.ask(app, cores(1));
  world.pass(2s);
  world.ask(app, cores(2));
  world.pass(4s);
  world.ask(app, cores(1));
  EXPECT_EQ(app.tally.timeShort, 4s);
  // The reserved CPU throughout, and the other until it was granted.
  EXPECT_EQ(world.broker.timeUnheld(), 7s + 1s);
}

TEST(BrokerGroups, ShareALimitThatOutlastsTheirFirstMember) {
  World world(loadTopology("core:6 pu:1"));
  auto& first = world.addApp(2, {});
  auto& loner = world.addApp(1, cores(1));
  auto& second = world.addApp(2, {});
  auto& third = world.addApp(2, {});
  for (auto* member : {&first, &second, &third}) {
    world.broker.setGroup(*member, 77, 2);
    world.ask(*member, cores(2));
  }
  ASSERT_TRUE(world.cooperate());
  EXPECT_EQ(first.cpus().size() + second.cpus().size(), 2u);
  EXPECT_EQ(world.broker.statusOf(third, 0).shortfall, Shortfall::kOwnLimit);
  world.remove(first);
  ASSERT_TRUE(world.cooperate());
  for (const auto* app : {&loner, &second, &third}) EXPECT_EQ(app->cpus().size(), 1u);
  EXPECT_EQ(world.violation, "");
}

TEST(BrokerGroups, LoseTheirLimitOnAMemberThatLeavesThem) {
  World world(loadTopology("core:6 pu:1"));
  auto& first = world.addApp(2, cores(2));
  auto& second = world.addApp(2, cores(2));
  for (auto* member : {&first, &second}) world.broker.setGroup(*member, 77, 2);
  world.broker.setGroup(first, 0, 2);
  world.ask(first, cores(2));
  ASSERT_TRUE(world.cooperate());
  for (const auto* app : {&first, &second}) EXPECT_EQ(app->cpus().size(), 2u);
}

TEST(BrokerAccounts, KeepUsersApartAsEarlierApplicationsLeave) {
  World world(loadTopology("core:9 pu:1"));
  std::vector<World::App*> apps;
  for (const uid_t user : {1, 2, 1, 2, 1}) {
    apps.push_back(&world.addApp(2, cores(2), {.maxCores = 2}, user));
  }
  world.remove(*apps[0]);
  ASSERT_TRUE(world.cooperate());
  for (const int app : {1, 2, 3, 4}) EXPECT_EQ(apps[app]->cpus().size(), 1u) << app;
  world.remove(*apps[1]);
  ASSERT_TRUE(world.cooperate());
  EXPECT_EQ(apps[3]->cpus().size(), 2u);
  for (const int app : {2, 4}) EXPECT_EQ(apps[app]->cpus().size(), 1u) << app;
  EXPECT_EQ(world.violation, "");
}

TEST(BrokerAccounts, CountACoreUntilItHasBeenGivenUp) {
  World world(loadTopology("core:4 pu:2"));
  const Rights two{.maxCores = 2};
  auto& first = world.addApp(2, cores(2), two, kFirstAllocationAccount);
  auto& second = world.addApp(2, {}, two, kFirstAllocationAccount);
  CoreRequest elsewhere = cores(2);
  elsewhere.noSharedCores = true;
  world.ask(first, {});
  world.ask(second, elsewhere);
  EXPECT_EQ(first.cpus().size() + second.cpus().size(), 2u);
  ASSERT_TRUE(world.cooperate());
  EXPECT_EQ(second.cpus().size(), 2u);
  EXPECT_EQ(world.violation, "");
}

TEST(BrokerAccounts, GiveAnAllocationOneTurnForAllItsProcesses) {
  World world(loadTopology("core:7 pu:1"));
  for (int process = 0; process < 6; ++process) {
    world.addApp(1, cores(1), {}, kFirstAllocationAccount);
  }
  auto& other = world.addApp(6, cores(6), {}, kFirstAllocationAccount + 1);
  ASSERT_TRUE(world.cooperate());
  EXPECT_EQ(other.cpus().size(), 3u);
}

TEST_F(BrokerTest, UndoesAPreparedGrantThatIsNoLongerWanted) {
  world.addApp(1, cores(1, 5));
  auto& high = world.addApp(1, cores(1, 2));
  EXPECT_EQ(high.threads.front().cpu, 1);
  world.ask(high, {});
  EXPECT_EQ(high.threads.front().cpu, -1);
}

TEST_F(BrokerTest, TakesACoreAfterTenMilliseconds) {
  auto& low = world.addApp(1, cores(1, 5));
  auto& high = world.addApp(1, cores(1, 2));
  world.pass(10ms - 1ns);
  EXPECT_EQ(low.cpus(), CpuList{1});
  world.pass(1ns);
  EXPECT_EQ(low.cpus(), CpuList{});
  EXPECT_EQ(high.cpus(), CpuList{1});
  EXPECT_EQ(world.broker.forcedReleases(), 1u);
}

TEST_F(BrokerTest, GivesAPreemptedThreadNoCoreUntilItBlocks) {
  auto& low = world.addApp(1, cores(1, 5));
  auto& high = world.addApp(1, cores(1, 2));
  world.pass(1s);
  world.remove(high);
  world.pass(1s);
  EXPECT_EQ(world.unmanaged, (CpuList{0, 1}));
  world.block(low.threads.front());
  EXPECT_EQ(low.cpus(), CpuList{1});
}

TEST_F(BrokerTest, KeepsAFreedCoreEmptyForAMomentAndThenSleeps) {
  auto& app = world.addApp(1, cores(1));
  EXPECT_EQ(world.due, kNever);
  world.ask(app, {});
  world.cooperate();
  world.pass(5ms - 1ns);
  EXPECT_EQ(world.unmanaged, CpuList{0});
  world.pass(1ns);
  EXPECT_EQ(world.unmanaged, (CpuList{0, 1}));
  EXPECT_EQ(world.due, kNever);
}

TEST_F(BrokerTest, EmptiesNoCoreThatHasNoThreadToRun) {
  world.addApp(0, cores(1, 0));
  EXPECT_EQ(world.unmanaged, (CpuList{0, 1}));
}

TEST_F(BrokerTest, ServesARequestNoBetterThanItsUsersBestPriority) {
  auto& first = world.addApp(1, cores(1, 3));
  world.addApp(1, cores(1, 0), {.bestPriority = 4}, /*user=*/1000);
  world.pass(1s);
  EXPECT_EQ(first.cpus(), CpuList{1});
}

TEST_F(BrokerTest, PassesOverAThreadThatCannotBeConfinedAndTriesItLater) {
  auto& broken = world.addApp(1, {});
  auto& other = world.addApp(1, {});
  broken.threads.front().refusesGrants = true;
  world.ask(broken, cores(1, 0));
  world.ask(other, cores(1));
  EXPECT_EQ(other.cpus(), CpuList{1});
  broken.threads.front().refusesGrants = false;
  world.pass(1s);
  EXPECT_EQ(broken.cpus(), CpuList{1});
}

TEST_F(BrokerTest, TakesAwayTheLastCpuThatIsOnlineAndGivesItBack) {
  auto& app = world.addApp(1, cores(1));
  world.setMachine({{.id = 1}});
  EXPECT_EQ(world.unmanaged, CpuList{1});
  EXPECT_EQ(app.cpus(), CpuList{});
  world.cooperate();
  world.setMachine(loadTopology("core:2 pu:1"));
  EXPECT_EQ(app.cpus(), CpuList{1});
}

std::string whyUnmet(const World& world, const World::App& app, int coresBeyondRequest = 0) {
  return nameOf(world.broker.statusOf(app, coresBeyondRequest).shortfall);
}

TEST_F(BrokerTest, ExplainsEachStageOfAHandOver) {
  auto& low = world.addApp(1, cores(1, 5));
  EXPECT_EQ(whyUnmet(world, low), "none");
  auto& high = world.addApp(1, cores(1, 0), {.bestPriority = 2});
  EXPECT_EQ(whyUnmet(world, high), "release");
  world.pass(10ms);
  EXPECT_EQ(whyUnmet(world, high), "none");
  EXPECT_EQ(whyUnmet(world, low), "no_thread");
  world.block(low.threads.front());
  EXPECT_EQ(whyUnmet(world, low), "priority");
  EXPECT_EQ(whyUnmet(world, world.addApp(1, cores(1, 2))), "fair_share");

  EXPECT_EQ(world.broker.statusOf(low, 0).forcedReleases, 1u);
  world.ask(high, {});
  const AppStatus status = world.broker.statusOf(high, 0);
  EXPECT_EQ(std::tuple(status.priority, status.grants, status.forcedReleases),
            std::tuple(2, 1u, 0u));
}

TEST_F(BrokerTest, NamesTheLimitThatHoldsARequestBack) {
  world.setMachine(loadTopology("numa:2 core:2 pu:2"));
  const auto reasonFor = [&](const CoreRequest& request, int beyond = 0, Rights rights = {}) {
    auto& app = world.addApp(8, request, rights, /*user=*/1000);
    world.cooperate();
    auto reason = whyUnmet(world, app, beyond);
    world.remove(app);
    return reason;
  };
  EXPECT_EQ(reasonFor(cores(~0u), 1), "no_cores");
  EXPECT_EQ(reasonFor(cores(7), 1), "no_cores");
  EXPECT_EQ(reasonFor(cores(3), 1), "own_limit");
  EXPECT_EQ(reasonFor(cores(3), 0, {.maxCores = 2}), "user_limit");
  EXPECT_EQ(reasonFor(cores(2), 1, {.maxCores = 2}), "user_limit");
  EXPECT_EQ(reasonFor({.coresByPriority = {5}, .singleNUMAOnly = true}), "constraint");
  EXPECT_EQ(reasonFor({.coresByPriority = {7}, .noSharedCores = true}), "constraint");

  world.addApp(8, cores(8, 7), {}, /*user=*/1000);
  EXPECT_EQ(reasonFor({.coresByPriority = {5}, .singleNUMAOnly = true}), "constraint");
}

CoreRequest lent(CoreRequest request) {
  request.lend = true;
  return request;
}

TEST_F(BrokerTest, LendsACoreWithoutEmptyingItUnlessItIsBusy) {
  auto& thread = world.addApp(1, lent(cores(1))).threads.front();
  for (const bool busy : {false, true, false}) {
    world.broker.setBusy(thread, busy);
    world.pass(1s);
    EXPECT_EQ(thread.cpu, 1);
    EXPECT_TRUE(thread.isProtected);
    EXPECT_EQ(thread.emptied, busy);
    EXPECT_EQ(world.broker.emptiesAnyCore(), busy);
    EXPECT_EQ(contains(world.unmanaged, 1), !busy);
    EXPECT_TRUE(world.broker.managesAnyCore());
  }
}

TEST_F(BrokerTest, GrantsAgainWhenTheTermsChange) {
  auto& app = world.addApp(1, cores(1));
  for (const bool lend : {true, false}) {
    world.ask(app, lend ? lent(cores(1)) : cores(1));
    world.cooperate();
    EXPECT_EQ(app.cpus(), CpuList{1});
    EXPECT_EQ(app.threads.front().onLoan, lend);
    EXPECT_EQ(contains(world.unmanaged, 1), lend);
  }
}

TEST_F(BrokerTest, DedicatesALentCoreOnceLendingIsStopped) {
  auto& app = world.addApp(1, lent(cores(1)));
  world.broker.stopLending(app);
  world.ask(app, app.request);
  world.cooperate();
  EXPECT_EQ(app.cpus(), CpuList{1});
  EXPECT_EQ(world.unmanaged, CpuList{0});
}

TEST_F(BrokerTest, TakesAKeptCoreLastUntilItsGrantEnds) {
  world.setMachine(loadTopology("core:3 pu:1"));
  auto& app = world.addApp(2, cores(2));
  auto& onLast = *std::ranges::find(app.threads, 2, &World::Thread::cpu);
  world.broker.keepCore(onLast, true);
  for (const int left : {2, 1}) {
    world.ask(app, cores(1));
    world.cooperate();
    EXPECT_EQ(app.cpus(), CpuList{left});
    world.block(onLast);
    world.ask(app, cores(2));
  }
}

// Requests change, threads release or do not, applications die, and CPUs go and come back.
RC_GTEST_PROP(BrokerProperty, BreaksNoRuleOnTheWayAndComesToRest, ()) {
  const Topology machine = pickMachine(1024);
  const int cpus = static_cast<int>(machine.size());
  World world(machine);
  const auto pickOne = [](auto& list) -> auto& {
    return *std::next(list.begin(), pick(0, static_cast<int>(list.size()) - 1));
  };
  for (int steps = pick(1, 40); steps > 0; --steps) {
    const int action = world.apps.empty() ? 0 : pick(0, 11);
    if (action <= 1) {
      world.addApp(pick(1, std::min(cpus, 48)), pickRequest(cpus));
    } else if (action <= 4) {
      world.ask(pickOne(world.apps), pickRequest(cpus));
    } else if (action == 5) {
      world.block(pickOne(pickOne(world.apps).threads));
    } else if (action == 6) {
      RC_ASSERT(world.cooperate());
    } else if (action == 7) {
      world.pass(pick(1, 12) * 1ms);
    } else if (action == 8) {
      world.remove(pickOne(world.apps));
    } else if (action == 9) {
      world.broker.setBusy(pickOne(pickOne(world.apps).threads), pick(0, 1) == 1);
    } else if (action == 10) {
      auto& thread = pickOne(pickOne(world.apps).threads);
      thread.refusesRealTime = pick(0, 1) == 1;
      world.broker.keepCore(thread, pick(0, 1) == 1);
    } else {
      Topology online = machine;
      for (int lost = pick(0, 3); lost > 0 && online.size() > 1; --lost) {
        online.erase(online.begin() + pick(0, static_cast<int>(online.size()) - 1));
      }
      world.setMachine(online);
    }
    RC_ASSERT(world.violation == "");
  }

  world.setMachine(machine);
  RC_ASSERT(world.cooperate());
  world.pass(1s);
  RC_ASSERT(world.violation == "");
  RC_ASSERT(world.due == kNever);
  CpuList unused = world.unmanaged;
  for (const World::App& app : world.apps) unused = without(unused, app.cpus());
  for (const World::App& app : world.apps) {
    for (const auto& thread : app.threads) {
      RC_ASSERT(thread.isProtected == (thread.cpu >= 0));
      RC_ASSERT((thread.onLoan && !thread.emptied) == contains(world.unmanaged, thread.cpu));
    }
    const auto& asked = app.request.coresByPriority;
    const auto usable =
        std::min(std::accumulate(asked.begin(), asked.end(), std::size_t{0}), app.threads.size());
    for (const auto& thread : app.threads) RC_ASSERT(!thread.asleep || thread.cpu == -1);
    RC_ASSERT(app.cpus() == world.broker.coresOf(app));
    RC_ASSERT(app.cpus().size() <= usable);
    if (app.request.noSharedCores || app.request.singleNUMAOnly) continue;
    RC_ASSERT(app.cpus().size() == usable || unused.size() == 1u);
  }
}

}  // namespace
}  // namespace weft::arbiter
