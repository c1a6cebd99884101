// Figure 7.6 of the dissertation: all the load on the connections of one of stock's workers.

#include <algorithm>
#include <array>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "memcached/saturation.h"
#include "testbed/processes.h"

namespace weft::bench {
namespace {

// Two for the server, and as many for the clients.
constexpr int kFewestCpus = 4;
// Of all the clients' CPUs together.
constexpr std::uint32_t kConnections = 256;

struct Setup {
  const char* name;
  Server server;
};
enum SetupIndex { kStock, kWeft };
constexpr std::array kSetups = {Setup{"stock", Server::kStock},
                                Setup{"Weft dedicated", Server::kWeftDedicated}};

struct Figures {
  Saturation even;
  Saturation skewed;
  // Under the skewed load, the requests that the busiest core read, over an equal share.
  Samples busiestShare;
};

// At most so many cores, since the idle connections grow with stock's workers.
CpuSplit chooseCpus() {
  constexpr std::size_t kMostCores = 4;
  requireCpus(kFewestCpus);
  CpuSplit cpus = splitCpus();
  auto cores = availableCores();
  std::erase_if(cores, [&](const auto& core) { return !std::ranges::includes(cpus.server, core); });
  if (cpus.server.size() > kMostCores && !cores.empty())
    cpus.server = spreadOver(cores, kMostCores);
  if (cpus.clients.size() > 2 * kMostCores) cpus.clients.resize(2 * kMostCores);
  return cpus;
}

void measure(Server server, const CpuSplit& cpus, Clock::duration length, Figures& figures) {
  const auto cores = static_cast<std::uint32_t>(cpus.server.size());
  Testbed testbed({.server = server,
                   .workers = server == Server::kStock ? static_cast<int>(cores) : 0,
                   .holdsCores = true,
                   .cpus = cpus});
  SaturatingLoad::Shape shape{
      .connections = kConnections / static_cast<std::uint32_t>(cpus.clients.size()), .depth = 8};
  figures.even.measure(testbed, shape, length);
  shape.stride = cores;
  const char* const threads = server == Server::kStock ? "mc-worker" : "weft-core";
  const BytesRead before = bytesReadBy(testbed.serverPid(), threads);
  figures.skewed.measure(testbed, shape, length);
  figures.busiestShare.push_back(
      busiestShare(before, bytesReadBy(testbed.serverPid(), threads), static_cast<int>(cores)));
}

Report run(const Effort& effort) {
  const CpuSplit cpus = chooseCpus();
  requireTestbed();
  std::array<Figures, kSetups.size()> all;
  runShuffledRounds(effort.rounds, kSetups.size(), [&](std::size_t index) {
    measure(kSetups[index].server, cpus, effort.length, all[index]);
  });

  const auto title = "Gets/s on " + std::to_string(cpus.server.size()) + " cores";
  Table table{"throughput",
              title,
              {{"setup", "memcached"},
               {"even_per_second", "Even"},
               {"skewed_per_second", "Skewed"},
               {"skewed_over_even", "Skewed / even", 2},
               {"busiest_share", "Busiest core's share", 2}}};
  Panel panel{.yLabel = "Gets/s", .categories = {"even", "skewed"}};
  for (const SetupIndex index : {kStock, kWeft}) {
    const Samples& even = all[index].even.requestsPerSecond;
    const Samples& skewed = all[index].skewed.requestsPerSecond;
    table.rows.push_back({kSetups[index].name, summarize(even), summarize(skewed),
                          summarize(ratios(skewed, even)), summarize(all[index].busiestShare)});
    panel.series.push_back(
        {.name = kSetups[index].name, .y = {summarize(even), summarize(skewed)}});
  }
  return {.tables = {table},
          .targets = {atMost("busiest core's share", summarize(all[kWeft].busiestShare), 1.25)},
          .plots = {{"throughput", title, 1, {panel}}},
          .notes = {effort.describe() + " Every reply was checked.",
                    "Skewed: only those connections are loaded that stock memcached, with a worker "
                    "per core, gives to one worker.",
                    "Share: the bytes of requests that a core read, over an equal part of them. A "
                    "faster CPU takes more, so under an emulator this shows the CPUs' speeds."}};
}

}  // namespace

Experiment skewExperiment() {
  return {
      .name = "skew",
      .summary = "memcached's throughput when few of its connections are busy (needs root, 4 CPUs)",
      .defaultRounds = 7,
      .defaultSeconds = 1,
      .run = run};
}

}  // namespace weft::bench
