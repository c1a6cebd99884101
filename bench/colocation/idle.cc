// What an idle memcached costs on Weft, once a load has come and gone. docs/performance.md gives
// the method.

#include <algorithm>
#include <deque>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "memcached/rate.h"
#include "testbed/cpu_time.h"
#include "testbed/testbed.h"

namespace weft::bench {
namespace {

// Enough to be granted a core, and so to make the arbiter start its guard.
constexpr LoadStep kLoad{20'000, std::chrono::milliseconds(100)};

// Percentages of one CPU, and counts of cores. One sample per round.
struct IdleCost {
  Samples stock;
  Samples server;
  Samples arbiterAndGuard;
  Samples total;
  Samples cores;
};

void measure(Testbed& stock, Testbed& weft, Clock::duration length, IdleCost& cost) {
  stock.load().run({kLoad}).requireCorrect();
  weft.load().run({kLoad}).requireCorrect();
  weft.settle();
  // memcached's own threads take a while to slow down their timers.
  sleepFor(length / 2);
  // Asking for the cores costs the arbiter time, so it is done only before and after the metering.
  const int coresBefore = weft.coresHeld();
  std::deque<CpuMeter> daemons;
  for (const pid_t pid : weft.arbiter().processIds()) daemons.emplace_back(pid);
  const CpuMeter stockServer(stock.serverPid());
  const CpuMeter server(weft.serverPid());
  sleepFor(length);

  double daemonPercent = 0;
  for (const CpuMeter& daemon : daemons) daemonPercent += daemon.busyPercent();
  cost.stock.push_back(stockServer.busyPercent());
  cost.server.push_back(server.busyPercent());
  cost.arbiterAndGuard.push_back(daemonPercent);
  cost.total.push_back(cost.server.back() + daemonPercent);
  cost.cores.push_back(std::max(coresBefore, weft.coresHeld()));
}

Report run(const Effort& effort) {
  requireTestbed();
  Testbed stock({.server = Server::kStock, .workload = plainGets()});
  Testbed weft({.server = Server::kWeft, .batch = Batch::kNice0, .workload = plainGets()});
  IdleCost cost;
  runShuffledRounds(effort.rounds, 1,
                    [&](std::size_t) { measure(stock, weft, effort.length, cost); });

  const Table table{"cpu",
                    "CPU time while idle",
                    {{"process", "Process"}, {"percent", "% of a CPU", 3}},
                    {{"stock memcached", summarize(cost.stock)},
                     {"memcached on Weft", summarize(cost.server)},
                     {"the arbiter and its guard", summarize(cost.arbiterAndGuard)}}};
  return {.tables = {table},
          .targets = {atMost("server, arbiter and guard: % of a CPU", summarize(cost.total), 0.1),
                      atMost("most cores held", single(std::ranges::max(cost.cores)), 0)},
          .notes = {"Each round follows a short load. A batch job keeps the CPUs busy."}};
}

}  // namespace

Experiment idleExperiment() {
  return {.name = "idle",
          .summary = "The CPU time and cores that an idle memcached takes on Weft (needs root)",
          .defaultRounds = 3,
          .defaultSeconds = 2,
          .run = run};
}

}  // namespace weft::bench
