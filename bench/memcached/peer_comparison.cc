#include "memcached/peer_comparison.h"

#include <algorithm>
#include <memory>

#include "bench/rounds.h"
#include "memcached/redis_peer.h"
#include "memcached/two_cpus.h"

namespace weft::bench {
namespace {

using Turn = RunningPeer::Turn;
// One for each round.
using Turns = std::vector<Turn>;

Samples samplesOf(const Turns& turns, double Turn::*measure) {
  Samples samples;
  for (const Turn& turn : turns) samples.push_back(turn.*measure);
  return samples;
}

// A peer that cannot take so many clients gets no turns.
std::vector<Turns> takeTurns(const std::vector<RedisPeer>& peers, const Workload& workload,
                             const Effort& effort) {
  std::vector<std::unique_ptr<RunningPeer>> running(peers.size());
  for (std::size_t index = 0; index < peers.size(); ++index) {
    if (workload.connections > peers[index].mostClients) continue;
    running[index] = std::make_unique<RunningPeer>(peers[index], workload);
  }
  std::vector<Turns> turns(peers.size());
  runShuffledRounds(effort.rounds, peers.size(), [&](std::size_t index) {
    if (running[index]) turns[index].push_back(running[index]->takeTurn(effort.length));
  });
  return turns;
}

}  // namespace

void compareRedisPeers(const std::vector<Workload>& workloads, const Effort& effort,
                       Report& report) {
  // Many short turns cancel the machine's drift better than a few long ones.
  const Effort brief =
      effort.quick ? effort : Effort{.rounds = 3 * effort.rounds, .length = effort.length / 10};
  const auto peers = findRedisPeers(report.notes);
  Table table{"peers",
              "Redis and its peers, with two sizes",
              {{"server", "Server"},
               {"clients", "Clients"},
               {"cpu_us_per_request", "CPU µs each", 1},
               {"cpu_ratio", "/ stock's", 2},
               {"requests_per_second", "Requests/s"},
               {"p99_us", "p99 µs"},
               {"server_cpu_percent", "Server's CPU %"},
               {"clients_busy_percent", "Clients busy %"}}};
  Panel panel{.xLabel = "Clients", .yLabel = "CPU µs per request"};
  for (const RedisPeer& peer : peers) panel.series.push_back({peer.name});

  for (const Workload& workload : workloads) {
    const auto turns = takeTurns(peers, workload, brief);
    const Samples stock = samplesOf(turns.front(), &Turn::cpuUs);
    panel.categories.push_back(formatNumber(workload.connections));
    for (std::size_t index = 0; index < peers.size(); ++index) {
      const auto figure = [&](double Turn::*measure) {
        return summarize(samplesOf(turns[index], measure));
      };
      panel.series[index].y.push_back(figure(&Turn::cpuUs));
      if (turns[index].empty()) {
        report.notes.push_back(peers[index].name + " serves at most " +
                               formatNumber(peers[index].mostClients) + " clients at once.");
        continue;
      }
      table.rows.push_back({peers[index].name, static_cast<double>(workload.connections),
                            figure(&Turn::cpuUs),
                            summarize(ratios(samplesOf(turns[index], &Turn::cpuUs), stock)),
                            figure(&Turn::requestsPerSecond), figure(&Turn::p99Us),
                            figure(&Turn::serverPercent), figure(&Turn::clientsBusyPercent)});
    }
  }
  report.tables.push_back(table);
  report.plots.push_back({"peers", "Redis and its peers", 1, {panel}});

  const CpuSplit cpus = splitCpus();
  report.notes.push_back(
      "The peers had " + brief.describe() +
      " Among them, Weft is in its default mode with one core. The cluster has two shards. It, the "
      "servers with I/O threads and mini-redis have CPUs " +
      support::formatCpuList(twoServerCpus(cpus)) +
      (cpus.server.size() > 1 ? "."
                              : ", one of which is the clients'. So their throughput and latency "
                                "say nothing about a larger machine."));
}

}  // namespace weft::bench
