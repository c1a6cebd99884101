// The text and the JSON of made-up statuses.
#include "view/status_view.h"

#include <numeric>

#include "daemon/os/load_topology.h"
#include "run_program.h"
#include "view/applications.h"
#include "view/core_map.h"
#include "view/status_json.h"

namespace weft::cli {
namespace {

using arbiter::Shortfall;
using arbiter::State;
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
                  .protectionReason = "it is refused",
                  .state = State::kHosted},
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

KEY  PID   NAME       STATE   PRIO  DEMAND  WANTS  HOLDS  UTIL%  LOAD  FORCED  CPUS
A    4711  memcached  hosted     4       6      4      3     82  1.50       1  1-2,5
B    815   redis      -          2       1      1      1      -     -       0  3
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

// Three workers of one server, with another server among them.
Status groupedMachine() {
  Status status = twoSockets(4);
  status.unmanagedCpus = {0, 3, 4, 5, 6, 7};
  const auto worker = [](pid_t pid, support::CpuList cpus, double utilization) {
    return arbiter::AppStatus{.pid = pid,
                              .name = "nginx",
                              .cpus = std::move(cpus),
                              .requestedCores = 1,
                              .demandCores = 1,
                              .priority = 4,
                              .load = arbiter::AppLoad{utilization, 1},
                              .state = State::kHosted,
                              .group = 2};
  };
  status.apps = {worker(11, {2}, 0.2),
                 worker(12, {1}, 0.6),
                 {.pid = 20,
                  .name = "redis",
                  .state = State::kUnhosted,
                  .stateReason = "it is off",
                  .group = 7,
                  .unit = "redis.service",
                  .counters = arbiter::ServerCounters{.delays = {3}, .departures = {0, 5}},
                  .settings = arbiter::ServerSettings{.isOn = false}},
                 {.pid = 13,
                  .name = "nginx",
                  .state = State::kUnhosted,
                  .stateReason = "it is starting",
                  .group = 2}};
  return status;
}

TEST(StatusView, ShowsOneRowForAGroupAndWhyAnyOfItIsNotHosted) {
  Status status = groupedMachine();
  status.omittedApps = 9;
  EXPECT_TRUE(contains(join(viewStatus(status, kAnyWidth)), R"(
KEY  PID  NAME   PROCS  STATE     PRIO  DEMAND  WANTS  HOLDS  UTIL%  LOAD  FORCED  CPUS
A    11   nginx      3  hosted       4       2      2      2     40  1.00       0  1-2
B    20   redis      1  unhosted     -       0      0      0      -     -       0  -
A (nginx) is unhosted in 1 of 3 processes: it is starting
B (redis) is unhosted: it is off
The arbiter's answer had no room for 9 more of the processes.

Socket 0, node 0
  0-1  # A
  4-5  . .
Socket 1, node 1
  2-3  A .
)"));
}

TEST(StatusView, AGroupHasNoCoresOnlyIfNoneOfItHoldsOne) {
  Status status = groupedMachine();
  status.apps[0].cpus.clear();
  status.apps[0].state = State::kNoCores;
  EXPECT_EQ(applicationsOf(status).at(0).whole.state, State::kHosted);
  status.apps[1].cpus.clear();
  EXPECT_EQ(applicationsOf(status).at(0).whole.state, State::kNoCores);
}

TEST(StatusView, JsonListsEachProcessWithItsStateSettingsAndCounters) {
  const std::string json = formatStatusAsJson(groupedMachine());
  EXPECT_TRUE(contains(
      json, R"("state":"hosted","state_reason":null,"group":2,"unit":null,)"
            R"("allocation":null,"namespace":null,"pod":null,"container":null,"settings":null,)"));
  EXPECT_TRUE(contains(
      json,
      R"("state":"unhosted","state_reason":"it is off","group":7,"unit":"redis.service",)"
      R"("allocation":null,"namespace":null,"pod":null,"container":null,)"
      R"("settings":{"on":false,"min_cores":0,"max_cores":null,"priority":4,"mode":"auto"},)"));
  EXPECT_TRUE(contains(json, R"("delays":[3,0,)"));
  EXPECT_TRUE(contains(json, R"("departures":{"wait":0,"lock":5,)"));
  EXPECT_TRUE(contains(json, R"({"pid":13,)"));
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

TEST(StatusView, GivesTheIoBackEndAndForAServerWhetherItsWritesAreHeld) {
  using arbiter::IoChoice;
  const arbiter::ServerSettings hosted;
  const arbiter::Status status{
      .apps = {
          {.pid = 1, .group = 1, .io = IoChoice::kIoUring},
          {.pid = 2, .group = 2, .settings = hosted, .io = IoChoice::kIoUring, .holdsWrites = true},
          {.pid = 3, .group = 3, .settings = hosted, .io = IoChoice::kIoUring},
          {.pid = 4, .group = 3, .settings = hosted, .io = IoChoice::kNoResources},
          {.pid = 5, .group = 4, .io = IoChoice::kIoUring},
          {.pid = 6, .group = 5}}};
  EXPECT_TRUE(contains(join(viewStatus(status, 200)),
                       "\nA, D: I/O through io_uring\n"
                       "B: I/O through io_uring, writes held\n"
                       "C: I/O through epoll, writes not held: it had no memory or descriptor"));
  const std::string json = formatStatusAsJson(status);
  for (const char* part :
       {R"("io_backend":"io_uring","io_backend_reason":null,"holds_writes":null},{"pid":2)",
        R"("io_backend":"io_uring","io_backend_reason":null,"holds_writes":true},{"pid":3)",
        R"("io_backend":"epoll","io_backend_reason":"it had no memory)",
        R"("holds_writes":false},{"pid":5)",
        R"("io_backend":null,"io_backend_reason":null,"holds_writes":null}])"}) {
    EXPECT_TRUE(contains(json, part));
  }
}

TEST(StatusView, NamesThePodOrElseTheAllocation) {
  const Status status{.apps = {{.pid = 1,
                                .demandCores = 2,
                                .shortfall = Shortfall::kUserLimit,
                                .group = 1,
                                .allocation = "pod-1",
                                .labels = {"shop", "cache-0", "main"}},
                               {.pid = 2, .group = 2, .allocation = "containers"},
                               {.pid = 3, .group = 3}}};
  const std::string text = join(viewStatus(status, 200));
  EXPECT_TRUE(contains(
      text, "\nA: namespace shop, pod cache-0, container main\nB: allocation containers\nA ("));
  EXPECT_TRUE(contains(text, "its container is at its limit of weft.io/cores"));
  const std::string json = formatStatusAsJson(status);
  EXPECT_TRUE(contains(
      json, R"("allocation":"pod-1","namespace":"shop","pod":"cache-0","container":"main")"));
  EXPECT_TRUE(contains(json, R"("allocation":null,"namespace":null,"pod":null,"container":null)"));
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
