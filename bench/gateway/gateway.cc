// examples/gateway against the same program in Go and on Tokio, alone and beside a batch job.
// docs/benchmarks.md gives the method.

#include <gflags/gflags.h>

#include <algorithm>
#include <filesystem>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "support/commands.h"
#include "testbed/scoped_arbiter.h"
#include "trial.h"

DEFINE_double(gateway_rate, 4000,
              "requests per second for each of the gateway's CPUs (default: 4000)");

namespace weft::bench {
namespace {

using Measure = double GatewayFigures::*;

// One set-up, and its figures in each round.
struct Row {
  Samples samples(Measure measure) const {
    Samples all;
    for (const GatewayFigures& round : rounds) all.push_back(round.*measure);
    return all;
  }

  GatewaySetup setup;
  std::vector<GatewayFigures> rounds;
};

// Each gateway that has been built, alone and beside the job.
std::vector<Row> chooseRows(Report& report) {
  const auto beside = [](const char* name) {
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name).string();
  };
  const GatewaySetup gateways[] = {{"Weft", beside("gateway"), true},
                                   {"Go", beside("weft-peer-gateway-go")},
                                   {"Tokio", beside("weft-peer-gateway-tokio")}};
  std::vector<Row> rows;
  for (GatewaySetup setup : gateways) {
    if (std::filesystem::exists(setup.program)) {
      rows.push_back({setup});
      setup.hasBatchJob = true;
      rows.push_back({setup});
    } else if (setup.isWeft) {
      throw Unavailable("the gateway has not been built; install libhiredis-dev and build again");
    } else {
      report.notes.push_back(setup.name + " is left out; build the target `peers` to include it.");
    }
  }
  std::ranges::stable_partition(rows, [](const Row& row) { return !row.setup.hasBatchJob; });
  return rows;
}

// Weft's ratio, within each round, to the peer whose median is the lowest.
Figure overBetterPeer(const std::vector<Row>& rows, bool hasBatchJob, Measure measure) {
  Samples weft;
  Samples best;
  for (const Row& row : rows) {
    if (row.setup.hasBatchJob != hasBatchJob) continue;
    const Samples samples = row.samples(measure);
    if (row.setup.isWeft) {
      weft = samples;
    } else if (best.empty() || median(samples) < median(best)) {
      best = samples;
    }
  }
  return summarize(ratios(weft, best));
}

Table tabulate(const std::vector<Row>& rows, double rate) {
  Table table{"gateways",
              "Gateways at " + formatNumber(rate) + " requests/s",
              {{"gateway", "gateway"},
               {"batch_job", "batch job"},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"cpu_us_per_request", "CPU µs/request", 1},
               {"batch_per_second", "batch products/s"},
               {"spoiled_rounds", "rounds with steal"}}};
  for (const Row& row : rows) {
    const auto spoiled = std::ranges::count_if(
        row.rounds, [](const GatewayFigures& round) { return round.steal.spoilsTail(); });
    table.rows.push_back({row.setup.name, row.setup.hasBatchJob ? "nice 0" : "none",
                          summarize(row.samples(&GatewayFigures::p50Us)),
                          summarize(row.samples(&GatewayFigures::p99Us)),
                          summarize(row.samples(&GatewayFigures::cpuUsPerRequest)),
                          summarize(row.samples(&GatewayFigures::batchPerSecond)),
                          static_cast<double>(spoiled)});
  }
  return table;
}

Report run(const Effort& effort) {
  support::requireRange("gateway_rate", FLAGS_gateway_rate, 100, 100'000);
  const CpuSplit cpus = splitCpus();
  requireProgram("memcached");
  requireProgram("redis-server");
  requireDescriptors(static_cast<int>(1024 * (cpus.clients.size() + 1)));
  requireArbiter();
  Report report;
  std::vector<Row> rows = chooseRows(report);

  const auto size = static_cast<std::uint32_t>(cpus.server.size());
  const Workload workload{.connections = 32 * size,
                          .keys = 1000 * size,
                          .valueBytes = 100,
                          .protocol = Protocol::kGateway};
  const LoadStep load{FLAGS_gateway_rate * size, effort.length};
  const GatewayBackends backends(cpus.clients, workload);
  runShuffledRounds(effort.rounds, rows.size(), [&](std::size_t index) {
    rows[index].rounds.push_back(
        runGatewayTrial(rows[index].setup, backends, cpus, workload, load));
  });

  report.tables.push_back(tabulate(rows, load.rate));
  if (std::ranges::any_of(rows, [](const Row& row) { return !row.setup.isWeft; })) {
    report.targets = {atMost("CPU per request over the better peer's, alone",
                             overBetterPeer(rows, false, &GatewayFigures::cpuUsPerRequest), 1),
                      atMost("p99 over the better peer's, alone",
                             overBetterPeer(rows, false, &GatewayFigures::p99Us), 1),
                      atMost("p99 over the better peer's, beside a nice-0 job",
                             overBetterPeer(rows, true, &GatewayFigures::p99Us), 0.2)};
  }
  report.notes.insert(report.notes.begin(),
                      effort.describe() + " Every reply was right, and every gateway drained.");
  noteIfNotRealTime(report);
  return report;
}

}  // namespace

Experiment gatewayExperiment() {
  return {.name = "gateway",
          .summary = "a fan-out gateway with hedged requests, against Go and Tokio (needs root)",
          .defaultRounds = 7,
          .defaultSeconds = 1,
          .flags = {"gateway_rate"},
          .run = run};
}

}  // namespace weft::bench
