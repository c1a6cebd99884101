// Small and large values together, for memcached and Redis: whether the large ones delay the rest.

#include <unistd.h>

#include <array>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "memcached/peer_comparison.h"
#include "testbed/cpu_time.h"
#include "testbed/testbed.h"

namespace weft::bench {
namespace {

struct Mix {
  const char* sizes;
  std::uint32_t clients;
  ItemSize (*sizeAt)(double quantile);
  double setFraction;
};
constexpr std::array kMixes = {Mix{"two", 24, twoSizes, 1.0 / 3}, Mix{"Zipf", 192, zipfianSize, 0},
                               Mix{"two", 192, twoSizes, 1.0 / 3},
                               Mix{"two", 768, twoSizes, 1.0 / 3}};
// There are enough keys for each connection to have one of the largest 1% of values.
constexpr std::uint32_t kKeysPerClient = 100;

constexpr std::array kPercents = {50.0, 99.0, 99.9, 99.99};

struct Case {
  Mix mix;
  Protocol protocol;
  Server server;

  // One sample per round.
  std::array<Samples, kPercents.size()> latencies;
  Samples requestsPerSecond;
  Samples serverBusyPercent;
  Samples clientBusyPercent;

  const char* store() const { return protocol == Protocol::kRedis ? "Redis" : "memcached"; }
  const char* setup() const { return server == Server::kStock ? "stock" : "Weft dedicated"; }
};

Workload workloadOf(const Mix& mix, Protocol protocol) {
  return {.connections = mix.clients,
          .keys = kKeysPerClient * mix.clients,
          .setFraction = mix.setFraction,
          .sizeAt = mix.sizeAt,
          .protocol = protocol};
}

void measure(Case& chosen, Clock::duration length) {
  Testbed testbed({.server = chosen.server,
                   .workload = workloadOf(chosen.mix, chosen.protocol),
                   .holdsCores = true,
                   .realTimeLoad = false});
  testbed.load().runClosedLoop(length / 5).requireCorrect();
  const CpuMeter server(testbed.serverPid());
  const CpuMeter clients(::getpid());
  const auto result = testbed.load().runClosedLoop(length).requireCorrect();
  chosen.serverBusyPercent.push_back(server.busyPercent());
  chosen.clientBusyPercent.push_back(clients.busyPercent(testbed.load().threads()));
  chosen.requestsPerSecond.push_back(static_cast<double>(result.correct()) /
                                     Seconds(length).count());
  for (std::size_t index = 0; index < kPercents.size(); ++index) {
    chosen.latencies[index].push_back(percentile(result.latenciesUs, kPercents[index]));
  }
}

Table tabulate(const std::vector<Case>& cases) {
  Table table{"latency",
              "Each client sends its next request as soon as its last is answered",
              {{"store", "Store"},
               {"sizes", "Sizes"},
               {"clients", "Clients"},
               {"setup", "On"},
               {"requests_per_second", "Requests/s"},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"p999_us", "p99.9 µs"},
               {"p9999_us", "p99.99 µs"},
               {"server_cpu_percent", "Server's CPU %"},
               {"clients_busy_percent", "Clients busy %"}}};
  for (const Case& each : cases) {
    std::vector<Cell> row{each.store(), each.mix.sizes, static_cast<double>(each.mix.clients),
                          each.setup(), summarize(each.requestsPerSecond)};
    for (const Samples& latencies : each.latencies) row.emplace_back(summarize(latencies));
    row.insert(row.end(), {summarize(each.serverBusyPercent), summarize(each.clientBusyPercent)});
    table.rows.push_back(row);
  }
  return table;
}

// Stock and Weft follow each other in `cases`.
Plot plotPercentiles(const std::vector<Case>& cases) {
  Plot plot{"latency", "Mixed sizes", 2};
  for (const Case& each : cases) {
    if (each.server == Server::kStock) {
      plot.panels.push_back({.title = each.store() + (", " + std::to_string(each.mix.clients)) +
                                      (each.mix.sizeAt == zipfianSize ? ", Zipf" : " clients"),
                             .xLabel = "Percentile",
                             .yLabel = "µs",
                             .logarithmic = true,
                             .categories = {"50", "99", "99.9", "99.99"}});
    }
    Series& series = plot.panels.back().series.emplace_back(Series{each.setup()});
    for (const Samples& latencies : each.latencies) series.y.push_back(summarize(latencies));
  }
  return plot;
}

Report run(const Effort& effort) {
  requireTestbed();
  Report report;
  std::vector protocols = {Protocol::kMemcached};
  if (isInstalled("redis-server")) {
    protocols.push_back(Protocol::kRedis);
  } else {
    report.notes.emplace_back("Redis is left out; install redis-server.");
  }
  const std::size_t mixes = effort.quick ? 2 : kMixes.size();
  std::vector<Case> cases;
  for (const Protocol protocol : protocols) {
    for (std::size_t mix = 0; mix < mixes; ++mix) {
      cases.push_back({kMixes[mix], protocol, Server::kStock});
      cases.push_back({kMixes[mix], protocol, Server::kWeftDedicated});
    }
  }
  runShuffledRounds(effort.rounds, cases.size(),
                    [&](std::size_t index) { measure(cases[index], effort.length); });

  report.tables = {tabulate(cases)};
  report.plots = {plotPercentiles(cases)};
  report.notes.insert(
      report.notes.end(),
      {effort.describe() + " Every reply was checked.",
       "Two sizes: one set to two gets, with 99% of values 100 B and 1% 100 KB. Zipf: gets of "
       "100 B times a rank from 1 to 1,000, with an exponent of 1.5.",
       "The server's CPU time is in percent of one CPU, and for Weft includes idle polling. Where "
       "the clients are near 100% busy, their own queue is part of the latency."});

  if (protocols.back() == Protocol::kRedis) {
    std::vector<Workload> workloads;
    for (std::size_t mix = 0; mix < mixes; ++mix) {
      if (kMixes[mix].sizeAt != twoSizes) continue;
      workloads.push_back(workloadOf(kMixes[mix], Protocol::kRedis));
    }
    compareRedisPeers(workloads, effort, report);
  }
  return report;
}

}  // namespace

Experiment mixedExperiment() {
  return {.name = "mixed",
          .summary = "memcached, Redis and its peers with small and large values (needs root)",
          .defaultRounds = 5,
          .defaultSeconds = 1.5,
          .run = run};
}

}  // namespace weft::bench
