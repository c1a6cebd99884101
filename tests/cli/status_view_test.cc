// The text and the JSON of made-up statuses.
#include "view/status_view.h"

#include <numeric>

#include "daemon/os/load_topology.h"
#include "run_program.h"
#include "view/core_map.h"
#include "view/status_json.h"

namespace weft::cli {
namespace {

using arbiter::Shortfall;
using arbiter::Status;
using test::contains;

Status idleMachine(const arbiter::Topology& topology) {
  Status status{.unmanagedCpus = support::CpuList(topology.size()), .reservedCpus = {0}};
  std::iota(status.unmanagedCpus.begin(), status.unmanagedCpus.end(), 0);
  status.cores = groupByCore(topology, status.unmanagedCpus);
  return status;
}

// Numbered as Linux does on x86: the second threads follow all the first.
Status twoSockets(int cores) {
  arbiter::Topology topology;
  for (int cpu = 0; cpu < 2 * cores; ++cpu) {
    const int socket = cpu % cores / (cores / 2);
    topology.push_back({cpu, cpu % cores, socket, 100 + socket});
  }
  return idleMachine(topology);
}

Status busyMachine() {
  Status status = twoSockets(4);
  status.unmanagedCpus = {0, 3, 4, 7};
  status.grants = 12;
  status.forcedReleases = 1;
  status.apps = {{.pid = 4711,
                  .name = "memcached",
                  .cpus = {1, 2, 5},
                  .requestedCores = 4,
                  .demandCores = 6,
                  .priority = 4,
                  .grants = 9,
                  .forcedReleases = 1,
                  .shortfall = Shortfall::kUserLimit,
                  .load = arbiter::AppLoad{0.82, 1.5},
                  .mode = arbiter::Mode::kDedicated,
                  .protection = arbiter::Protection::kNice,
                  .protectionReason = "it is refused"},
                 {.pid = 815,
                  .name = "redis",
                  .cpus = {3},
                  .requestedCores = 1,
                  .uid = 7,
                  .lentCpus = {3},
                  .demandCores = 1,
                  .priority = 2}};
  return status;
}

std::string mapOf(const Status& status, std::size_t width) {
  Lines lines;
  addCoreMap(lines, status, width);
  return join(lines);
}

TEST(StatusView, ShowsWhoHoldsWhatAndWhyNoMore) {
  EXPECT_EQ(join(viewStatus(busyMachine(), kAnyWidth)),
            R"(Arbiter of the machine: 8 CPUs, 1 reserved, 4 granted
Since its start: 12 grants, 1 forced preemption, 0 repairs
Unmanaged CPUs: 0,3-4,7

KEY  PID   NAME       PRIO  DEMAND  WANTS  HOLDS  UTIL%  LOAD  FORCED  CPUS
A    4711  memcached     4       6      4      3     82  1.50       1  1-2,5
B    815   redis         2       1      1      1      -     -       0  3
A: mode dedicated, protection nice: it is refused
A (memcached) holds 3 of 6 cores: its user is at the max_cores of the arbiter's configuration

Socket 0, node 0
  0-1  # A
  4-5  . A
Socket 1, node 1
  2-3  A b
  6-7  - .
  # reserved  . unmanaged  - kept empty  A dedicated to A  b lent to B
)");
}

TEST(StatusView, ListsApplicationsWithTheSameProtectionTogether) {
  Status status = busyMachine();
  for (auto& app : status.apps) {
    app.mode = arbiter::Mode::kAuto;
    app.protection = arbiter::Protection::kRealTime;
    app.protectionReason.clear();
  }
  EXPECT_TRUE(contains(join(viewStatus(status, 80)), "\nA, B: mode auto, protection real-time\n"));
}

TEST(StatusView, Draws256CpusInAThirdOfAScreenPerSocket) {
  const std::string map = mapOf(twoSockets(128), 80);
  EXPECT_EQ(std::ranges::count(map, '\n'), 13);
  EXPECT_TRUE(contains(map,
                       "\n     0-31  # . . . . . . .  . . . . . . . .  . . . . . . . .  . . . . . "
                       ". . .\n  128-159  . "));
}

TEST(StatusView, LabelsAdjacentSiblingsAndBreaksARowAtAMissingCpu) {
  const auto topology = arbiter::loadTopology("core:6 pu:2");
  Status status = idleMachine(topology);
  std::erase(status.unmanagedCpus, 9);
  status.cores = groupByCore(topology, status.unmanagedCpus);
  EXPECT_TRUE(
      contains(mapOf(status, 80),
               "\n  0-6:2  # . . .\n  1-7:2  . . . .\n\n      8  .\n\n     10  .\n     11  .\n"));
}

TEST(StatusView, FitsEveryWidthWithManyApplicationsAndLongNames) {
  Status status = twoSockets(128);
  status.unmanagedCpus = {0};
  status.warnings = {std::string(200, 'w')};
  for (int app = 0; app < 30; ++app) {
    status.apps.push_back({.pid = 4'000'000 + app,
                           .name = std::string(60, 'n'),
                           .cpus = {1 + app, 129 + app},
                           .demandCores = 3,
                           .shortfall = Shortfall::kPriority});
  }
  for (const std::size_t width : {20, 33, 40, 79, 80, 132, 300}) {
    const Lines lines = viewStatus(status, width);
    for (const Line& line : lines) ASSERT_LE(line.text.size(), width) << line.text;
    EXPECT_TRUE(contains(join(lines), "HOLDS"));
    EXPECT_TRUE(contains(join(lines), "## AA"));
    EXPECT_TRUE(contains(join(lines), "\nBD ("));
  }
  EXPECT_FALSE(viewStatus(status, 1).empty());
}

TEST(StatusView, JsonHasNullForWhatIsUnknown) {
  const std::string json = formatStatusAsJson(busyMachine());
  EXPECT_TRUE(json.starts_with(
      R"({"unmanaged_cpus":[0,3,4,7],"apps":[{"pid":4711,"name":"memcached","cpus":[1,2,5],)"
      R"("lent_cpus":[],"requested_cores":4,"demand_cores":6,"unmet":"user_limit","uid":0,)"
      R"("priority":4,"utilization":0.82,"load_factor":1.5,"grants":9,"forced_preemptions":1,)"
      R"("mode":"dedicated","protection":"nice","protection_reason":"it is refused",)"))
      << json;
  EXPECT_TRUE(contains(json, R"("unmet":null,"uid":7,"priority":2,"utilization":null,)"));
  EXPECT_TRUE(contains(json, R"("mode":null,"protection":null,"protection_reason":null,)"));
  EXPECT_TRUE(contains(json, R"("warnings":[],"scope":null,"grants":12,"forced_preemptions":1,)"));
  EXPECT_TRUE(contains(json, R"({"cpu":3,"socket":1,"node":1,"core":3,"state":"lent","pid":815})"));
  EXPECT_TRUE(
      contains(json, R"({"cpu":6,"socket":1,"node":1,"core":2,"state":"empty","pid":null})"));
}

}  // namespace
}  // namespace weft::cli
