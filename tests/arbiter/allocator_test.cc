#include "daemon/decide/allocator.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <numeric>
#include <set>

#include "daemon/decide/cpu_math.h"
#include "machines.h"

namespace weft::arbiter {
namespace {

// An allocator with its last decision.
struct Machine {
  explicit Machine(Topology cpus, const CpuList& reserved = {})
      : topology(std::move(cpus)),
        grantable(without(idsOf(topology), reserved)),
        allocator(topology, grantable) {}
  explicit Machine(const char* synthetic, const CpuList& reserved = {})
      : Machine(loadTopology(synthetic), reserved) {}

  // The CPUs that each application runs on.
  std::vector<CpuList> allocate(const std::vector<Demand>& demands) {
    allocator.allocate(demands, allocation);
    std::vector<CpuList> result(demands.size());
    for (int cpu = 0; cpu < std::ssize(allocation); ++cpu) {
      const Assignment& assigned = allocation[cpu];
      if (assigned.app >= 0 && !assigned.idle) result.at(assigned.app).push_back(cpu);
    }
    return result;
  }

  Topology topology;
  CpuList grantable;
  Allocator allocator;
  Allocation allocation;
};

using Result = std::vector<CpuList>;

CoreRequest solitary(CoreRequest request) {
  request.noSharedCores = true;
  return request;
}

CoreRequest bound(CoreRequest request) {
  request.singleNUMAOnly = true;
  return request;
}

std::vector<std::size_t> sizesOf(const Result& result) {
  std::vector<std::size_t> sizes;
  for (const CpuList& cpus : result) sizes.push_back(cpus.size());
  return sizes;
}

TEST(Allocator, GivesTheResultOfTheDissertationsSection442) {
  Machine machine("package:1 core:4 pu:2");
  EXPECT_EQ(machine.allocate(
                {{solitary(bound(cores(5, 0)))}, {bound(cores(3, 0))}, {bound(cores(1, 1))}}),
            (Result{{0, 1, 2, 3}, {4, 5, 6}, {7}}));
}

TEST(Allocator, ServesEachOfEightPrioritiesBeforeTheNext) {
  for (int priority = 0; priority + 1 < kPriorities; ++priority) {
    Machine machine("core:8 pu:1", {0});
    EXPECT_EQ(sizesOf(machine.allocate({{cores(7, priority + 1)}, {cores(5, priority)}})),
              (std::vector<std::size_t>{2, 5}));
  }
}

TEST(Allocator, SharesOutWhatAModestApplicationLeaves) {
  Machine machine("core:12 pu:1", {0});
  EXPECT_EQ(sizesOf(machine.allocate({{cores(100)}, {cores(1)}, {cores(100)}})),
            (std::vector<std::size_t>{5, 1, 5}));
}

TEST(Allocator, KeepsSiblingsAndSocketsTogether) {
  Machine machine("package:2 numa:1 core:3 pu:2", {0});
  EXPECT_EQ(machine.allocate({{cores(4)}, {cores(4)}}), (Result{{6, 7, 8, 9}, {2, 3, 4, 5}}));
}

TEST(Allocator, GrowsOntoTheSiblingAndThenTheSameSocket) {
  Machine machine("package:2 numa:1 core:2 pu:2", {0});
  EXPECT_EQ(machine.allocate({{cores(1)}}), (Result{{4}}));
  EXPECT_EQ(machine.allocate({{cores(2)}}), (Result{{4, 5}}));
  EXPECT_EQ(machine.allocate({{cores(3)}}), (Result{{4, 5, 6}}));
  EXPECT_EQ(machine.allocate({{cores(2)}}), (Result{{4, 5}}));
}

TEST(Allocator, KeepsTheSiblingOfALoneCpuEmpty) {
  Machine machine("core:2 pu:2", {0});
  EXPECT_EQ(machine.allocate({{solitary(cores(1, 0))}, {cores(4)}}), (Result{{2}, {1}}));
  EXPECT_EQ(machine.allocation[3], (Assignment{.app = 0, .idle = true}));
}

TEST(Allocator, EmptiesNoSiblingThatItCouldSpare) {
  Machine machine({{0, 0}, {1, 1}, {2, 2}, {3, 2}}, {0});
  EXPECT_EQ(machine.allocate({{solitary(cores(1))}, {}}), (Result{{1}, {}}));
  EXPECT_EQ(machine.allocate({{solitary(cores(2))}, {cores(1, 7)}}), (Result{{2, 3}, {1}}));
}

TEST(Allocator, CountsTheUnmanagedWorkAsAnotherApplication) {
  Machine machine("core:1 pu:2", {0});
  EXPECT_EQ(machine.allocate({{solitary(cores(1))}}), (Result{{}}));
}

TEST(Allocator, MovesABoundApplicationToANodeWhereItFits) {
  Machine machine("package:2 numa:1 core:4 pu:1", {0, 1});
  machine.allocation.resize(8);
  machine.allocation[2].app = 0;
  EXPECT_EQ(machine.allocate({{bound(cores(2))}}), (Result{{2, 3}}));
  EXPECT_EQ(machine.allocate({{bound(cores(6))}}), (Result{{4, 5, 6, 7}}));
}

TEST(Allocator, HoldsOneUsersProcessesToOneLimit) {
  Machine machine("core:8 pu:1", {0});
  EXPECT_EQ(sizesOf(machine.allocate({{cores(7), 0, 3}, {cores(7), 0, 3}, {cores(7), 2}})),
            (std::vector<std::size_t>{2, 1, 4}));
}

Demand inGroup(int group, CoreRequest request, int limit = std::numeric_limits<int>::max()) {
  return {.request = std::move(request), .group = group, .groupLimit = limit};
}

TEST(Allocator, HoldsAGroupToItsLimitWithinItsUsers) {
  Machine machine("core:8 pu:1", {0});
  std::vector demands{inGroup(0, cores(7), 3), inGroup(0, cores(7), 3), Demand{cores(7)}};
  EXPECT_EQ(sizesOf(machine.allocate(demands)), (std::vector<std::size_t>{2, 1, 4}));
  for (Demand& demand : demands) demand.accountLimit = 4;
  EXPECT_EQ(sizesOf(machine.allocate(demands)), (std::vector<std::size_t>{1, 1, 2}));
}

TEST(Allocator, GivesAGroupOneTurnAndRotatesItAmongTheMembers) {
  Machine machine("core:11 pu:1", {0});
  EXPECT_EQ(sizesOf(machine.allocate({inGroup(0, cores(9)),
                                      inGroup(0, cores(1)),
                                      {cores(9)},
                                      inGroup(0, cores(0)),
                                      inGroup(0, cores(9))})),
            (std::vector<std::size_t>{2, 1, 5, 0, 2}));
}

TEST(Allocator, NeedsNeitherSmallIdsNorNodeZeroNorEverySibling) {
  // The sibling of 256 is offline. In eight bits, 256 and 512 would both be 0.
  Machine machine({{0, 1, 5, 0}, {256, 2, 7, 1}, {512, 3, 7, 1}, {513, 3, 7, 1}}, {0});
  EXPECT_EQ(machine.allocate({{solitary(bound(cores(2)))}, {solitary(bound(cores(2)))}}),
            (Result{{512, 513}, {256}}));
}

TEST(Allocator, TakesTheLargestRequestWithoutOverflow) {
  Machine machine("core:4 pu:1", {0});
  CoreRequest everything;
  everything.coresByPriority.fill(std::numeric_limits<std::uint32_t>::max());
  EXPECT_EQ(machine.allocate({{everything}}), (Result{{1, 2, 3}}));
}

CoreRequest onNodes(CoreRequest request, std::vector<std::uint32_t> coresByNode) {
  request.coresByNode = std::move(coresByNode);
  return request;
}

TEST(Allocator, TradesForAPreferredNodeWithThoseWhoDoNotMind) {
  Machine machine("package:2 numa:1 core:3 pu:1", {0});
  EXPECT_EQ(machine.allocate({{cores(3)}, {}}), (Result{{3, 4, 5}, {}}));
  EXPECT_EQ(machine.allocate({{onNodes(cores(3), {0, 1})}, {onNodes(cores(2), {0, 2})}}),
            (Result{{1, 2, 5}, {3, 4}}));
  EXPECT_EQ(machine.allocate({{onNodes(cores(3), {0, 3})}, {onNodes(cores(2), {0, 2})}}),
            (Result{{1, 2, 5}, {3, 4}}));
}

TEST(Allocator, LeavesAConstrainedApplicationItsKeptCpu) {
  for (const auto constrain : {solitary, bound}) {
    Machine machine("core:3 pu:2", {0, 1});
    EXPECT_EQ(machine.allocate({{constrain(cores(4))}}), (Result{{2, 3, 4, 5}}));
    EXPECT_EQ(machine.allocate({{.request = constrain(cores(1)), .kept = {5}}}), (Result{{5}}));
  }
}

TEST(Allocator, GivesOtherCpusForANodeThatIsNotThere) {
  Machine machine("core:3 pu:1", {0});
  EXPECT_EQ(machine.allocate({{onNodes(cores(2), {0, 0, 2})}}), (Result{{1, 2}}));
}

TEST(Topology, ComesFromHwloc) {
  const Topology topology = loadTopology("package:2 numa:2 core:2 pu:2");
  ASSERT_EQ(topology.size(), 16u);
  for (const Cpu& a : topology) {
    for (const Cpu& b : topology) {
      EXPECT_EQ(a.core == b.core, a.id / 2 == b.id / 2);
      EXPECT_EQ(a.node == b.node, a.id / 4 == b.id / 4);
      EXPECT_EQ(a.package == b.package, a.id / 8 == b.id / 8);
    }
  }
}

TEST(Topology, ReservesTheLowestCpuIfNoConfiguredOneIsUsable) {
  EXPECT_EQ(chooseReserved({2, 3, 5}, {}), CpuList{2});
  EXPECT_EQ(chooseReserved({2, 3, 5}, {0, 1}), CpuList{2});
  EXPECT_EQ(chooseReserved({2, 3, 5}, {1, 3, 5}), (CpuList{3, 5}));
}

// ---- Properties ----

// The same cases at every run, unless the environment asks for others.
[[maybe_unused]] const int kDefaultsSet =
    ::setenv("RC_PARAMS", "seed=1 max_success=500", /*replace=*/0);

Machine pickLargeMachine() {
  Topology topology = pickMachine(1024);
  const CpuList reserved = chooseReserved(idsOf(topology), {pick(0, 3), pick(4, 40)});
  return Machine(std::move(topology), reserved);
}

int wantedUpTo(const Demand& demand, int priority = kPriorities - 1) {
  const auto& asked = demand.request.coresByPriority;
  return static_cast<int>(std::accumulate(asked.begin(), asked.begin() + priority + 1, 0u));
}

void checkConstraintsAndUse(const Machine& machine, const std::vector<Demand>& demands,
                            const Result& result) {
  std::map<int, std::vector<Cpu>> physicalCores;
  std::vector<std::set<int>> nodes(demands.size());
  std::vector<int> charged(demands.size());
  std::map<int, int> chargedToGroup;
  for (const Cpu& cpu : machine.topology) {
    physicalCores[cpu.core].push_back(cpu);
    const int app = machine.allocation.at(cpu.id).app;
    if (app < 0) continue;
    nodes[app].insert(cpu.node);
    ++charged[demands[app].account];
    ++chargedToGroup[demands[app].group];
  }
  for (std::size_t app = 0; app < demands.size(); ++app) {
    RC_ASSERT(without(result[app], machine.grantable).empty());
    RC_ASSERT(std::ssize(result[app]) <= wantedUpTo(demands[app]));
    RC_ASSERT(charged[demands[app].account] <= demands[app].accountLimit);
    RC_ASSERT(chargedToGroup[demands[app].group] <= demands[app].groupLimit);
    RC_ASSERT(!demands[app].request.singleNUMAOnly || nodes[app].size() <= 1u);
  }

  for (const auto& [label, siblings] : physicalCores) {
    std::set<int> owners;
    int free = 0;
    int idle = 0;
    for (const Cpu& cpu : siblings) {
      const Assignment& assigned = machine.allocation[cpu.id];
      owners.insert(assigned.app);
      free += assigned.app < 0 && contains(machine.grantable, cpu.id) ? 1 : 0;
      idle += assigned.idle ? 1 : 0;
    }
    const int owner = *owners.rbegin();
    for (const int app : owners) {
      RC_ASSERT(app < 0 || !demands[app].request.noSharedCores || owners.size() == 1u);
    }
    if (idle > 0) {
      RC_ASSERT(demands.at(owner).request.noSharedCores);
      RC_ASSERT(std::ssize(result[owner]) == wantedUpTo(demands[owner]));
      RC_ASSERT(idle < std::ssize(siblings));
    }

    for (std::size_t app = 0; free > 0 && app < demands.size(); ++app) {
      const Demand& demand = demands[app];
      const int needed = demand.request.noSharedCores ? static_cast<int>(siblings.size()) : 1;
      const bool couldUseIt = std::ssize(result[app]) < wantedUpTo(demand) && free >= needed &&
                              charged[demand.account] + needed <= demand.accountLimit &&
                              chargedToGroup[demand.group] + needed <= demand.groupLimit &&
                              (!demand.request.singleNUMAOnly || nodes[app].empty() ||
                               nodes[app].contains(siblings[0].node));
      RC_ASSERT_FALSE(couldUseIt);
    }
  }
}

RC_GTEST_PROP(AllocatorProperty, MeetsEveryConstraintAndLeavesNoUsableCpuIdle, ()) {
  Machine machine = pickLargeMachine();
  const int cpus = static_cast<int>(machine.topology.size());
  std::vector<Demand> demands(pick(1, 12));
  for (int app = 0; app < std::ssize(demands); ++app) {
    demands[app] = {pickRequest(cpus), app};
    if (pick(0, 3) == 3) demands[app].accountLimit = pick(0, cpus);
    if (app > 0 && pick(0, 3) == 3) {
      demands[app].account = demands[app - 1].account;
      demands[app].accountLimit = demands[app - 1].accountLimit;
    }
    if (pick(0, 1) == 0) continue;
    Demand& other = demands[pick(0, app)];
    if (other.group == Demand::kAlone) {
      other.group = static_cast<int>(&other - demands.data());
      other.groupLimit = pick(0, cpus);
    }
    demands[app].group = other.group;
    demands[app].groupLimit = other.groupLimit;
  }
  for (int step = 0; step < 6; ++step) {
    checkConstraintsAndUse(machine, demands, machine.allocate(demands));
    demands[pick(0, static_cast<int>(demands.size()) - 1)].request = pickRequest(cpus);
  }
}

RC_GTEST_PROP(AllocatorProperty, DividesEvenlyWithinTheFirstPriorityThatIsNotMet, ()) {
  Machine machine = pickLargeMachine();
  std::vector<Demand> demands(pick(1, 12));
  for (Demand& demand : demands) {
    demand.request = pickRequest(static_cast<int>(machine.topology.size()), /*constrained=*/false);
  }
  const Result result = machine.allocate(demands);
  const auto got = [&](std::size_t app, int priority) {
    const int before = wantedUpTo(demands[app], priority - 1);
    return std::clamp(static_cast<int>(result[app].size()), before,
                      wantedUpTo(demands[app], priority)) -
           before;
  };
  for (int priority = 0; priority < kPriorities; ++priority) {
    for (std::size_t app = 0; app < demands.size(); ++app) {
      if (got(app, priority) == int(demands[app].request.coresByPriority[priority])) continue;
      for (std::size_t other = 0; other < demands.size(); ++other) {
        RC_ASSERT(got(other, priority) <= got(app, priority) + 1);
        RC_ASSERT(std::ssize(result[other]) <= wantedUpTo(demands[other], priority));
      }
    }
  }
}

RC_GTEST_PROP(AllocatorProperty, MovesNoUnconstrainedApplication, ()) {
  Machine machine = pickLargeMachine();
  std::vector<Demand> demands(pick(1, 8));
  Result before(demands.size());
  for (int step = 0; step < 12; ++step) {
    demands[pick(0, static_cast<int>(demands.size()) - 1)].request =
        pickRequest(static_cast<int>(machine.topology.size()), /*constrained=*/false);
    const Result after = machine.allocate(demands);
    for (std::size_t app = 0; app < demands.size(); ++app) {
      RC_ASSERT(common(before[app], after[app]).size() ==
                std::min(before[app].size(), after[app].size()));
    }
    before = after;
  }
}

RC_GTEST_PROP(AllocatorProperty, LeavesNoTradeThatWouldMeetANodePreference, ()) {
  Machine machine = pickLargeMachine();
  std::vector<Demand> demands(pick(1, 8));
  const auto isFlexible = [&](int app) {
    return !demands[app].request.noSharedCores && !demands[app].request.singleNUMAOnly;
  };
  for (int step = 0; step < 8; ++step) {
    demands[pick(0, static_cast<int>(demands.size()) - 1)].request =
        pickRequest(static_cast<int>(machine.topology.size()));
    machine.allocate(demands);
    std::map<std::pair<int, int>, int> held;
    for (const Cpu& cpu : machine.topology) ++held[{machine.allocation[cpu.id].app, cpu.node}];
    const auto surplus = [&](int app, int node) {
      const auto& wanted = demands[app].request.coresByNode;
      return held[{app, node}] - (node < std::ssize(wanted) ? static_cast<int>(wanted[node]) : 0);
    };
    std::set<int> nodesWithSpares;
    std::set<int> appsWithSpares;
    for (const Cpu& cpu : machine.topology) {
      const int app = machine.allocation[cpu.id].app;
      if (!contains(machine.grantable, cpu.id)) continue;
      if (app >= 0 && (!isFlexible(app) || surplus(app, cpu.node) <= 0)) continue;
      nodesWithSpares.insert(cpu.node);
      if (app >= 0) appsWithSpares.insert(app);
    }
    for (const int app : appsWithSpares) {
      for (const int node : nodesWithSpares) RC_ASSERT(surplus(app, node) >= 0);
    }
  }
}

RC_GTEST_PROP(AllocatorProperty, TakesKeptCpusLast, ()) {
  Machine machine = pickLargeMachine();
  const int cpus = static_cast<int>(machine.topology.size());
  std::vector<Demand> demands(pick(1, 6));
  // A constraint may need the very CPU that is kept.
  const auto pickAnew = [&](Demand& demand) {
    demand.request = pickRequest(cpus);
    demand.request.noSharedCores = demand.request.singleNUMAOnly = false;
  };
  for (Demand& demand : demands) pickAnew(demand);
  Result result = machine.allocate(demands);
  for (int step = 0; step < 6; ++step) {
    for (std::size_t app = 0; app < demands.size(); ++app) {
      const int every = pick(1, 5);
      demands[app].kept = result[app];
      std::erase_if(demands[app].kept, [&](int cpu) { return cpu % every != every - 1; });
    }
    pickAnew(demands[pick(0, static_cast<int>(demands.size()) - 1)]);
    result = machine.allocate(demands);
    for (std::size_t app = 0; app < demands.size(); ++app) {
      RC_ASSERT(common(demands[app].kept, result[app]).size() ==
                std::min(demands[app].kept.size(), result[app].size()));
    }
  }
}

RC_GTEST_PROP(AllocatorProperty, ChangesNothingWhileEveryRequestIsMet, ()) {
  Machine machine = pickLargeMachine();
  std::vector<Demand> demands(pick(1, 8));
  for (int step = 0; step < 12; ++step) {
    demands[pick(0, static_cast<int>(demands.size()) - 1)].request =
        pickRequest(static_cast<int>(machine.topology.size()));
    const Result first = machine.allocate(demands);
    const bool allMet =
        std::equal(first.begin(), first.end(), demands.begin(),
                   [](auto& cpus, auto& demand) { return std::ssize(cpus) == wantedUpTo(demand); });
    RC_ASSERT(!allMet || machine.allocate(demands) == first);
  }
}

}  // namespace
}  // namespace weft::arbiter
