// weft-bench echo: a thread per connection on Weft, beside kernel threads and an epoll reactor.

#include <gflags/gflags.h>

#include <algorithm>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "echo_clients.h"
#include "support/commands.h"
#include "testbed/cpu_split.h"
#include "testbed/cpu_time.h"
#include "testbed/placement.h"
#include "testbed/programs.h"

DEFINE_int32(clients, 0, "measure only this many clients (default: 4, 128, 1024 and 10000)");

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

struct Server {
  std::string name;
  CommandLine command;
  std::vector<std::string> environment;
};

enum : std::size_t { kReactor, kThreads, kWeftByDefault };

std::vector<Server> servers() {
  const auto peer = besideThisProgram("weft-peer-echo");
  std::vector<Server> all{{"epoll reactor", {peer, "reactor"}},
                          {"kernel threads", {peer, "threads"}}};
  for (const bool lend : {false, true}) {
    for (const bool ring : {true, false}) {
      all.push_back(
          {std::string("Weft, ") + (ring ? "io_uring" : "epoll") + (lend ? ", lending" : ""),
           {besideThisProgram("echo_server")},
           {"WEFT_SOCKET=none", "WEFT_POLICY=fixed:1", lend ? "WEFT_LEND=1" : "WEFT_LEND=0",
            ring ? "WEFT_IO_URING=1" : "WEFT_IO_URING=0"}});
    }
  }
  return all;
}

struct Figures {
  Samples rate;
  Samples cpuUs;
  Samples p50;
  Samples p99;
  Samples serverBusyPercent;
  Samples clientsBusyPercent;
};

// The figures of every server, for one number of clients.
struct Crowd {
  int clients = 0;
  std::vector<Figures> figures;
};

void measure(const Server& server, int clientCount, Clock::duration length, Figures& into) {
  const CpuSplit cpus = splitCpus();
  // The server inherits this placement.
  const ScopedPlacement onServerCpu({.cpu = cpus.server[0]});
  support::ChildProcess process(server.command, {.environment = server.environment});
  const ScopedPlacement onClientCpu({.cpu = cpus.clients[0]});
  EchoClients clients(awaitPort(process, server.name), clientCount);
  clients.run(50ms);
  const Seconds waitedBefore = clients.waited();
  const CpuMeter meter(process.pid());
  const Samples latencies = clients.run(clientCount > 2000 ? 2 * length : length);
  const auto requests = static_cast<double>(latencies.size());
  into.cpuUs.push_back(1e6 * meter.used().count() / requests);
  into.rate.push_back(requests / meter.elapsed().count());
  into.serverBusyPercent.push_back(meter.busyPercent());
  into.clientsBusyPercent.push_back(100 *
                                    (1 - (clients.waited() - waitedBefore) / meter.elapsed()));
  into.p50.push_back(median(latencies));
  into.p99.push_back(percentile(latencies, 99));
}

Table echoTable(const std::vector<Server>& all, const std::vector<Crowd>& crowds) {
  Table table{"echo",
              "One CPU for the server, another for its clients",
              {{"server", "Server"},
               {"clients", "Clients"},
               {"requests_per_second", "Requests/s"},
               {"cpu_us", "CPU µs each", 2},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"server_busy_percent", "Server busy %"},
               {"clients_busy_percent", "Clients busy %"}}};
  for (const auto& [clients, figures] : crowds) {
    for (std::size_t index = 0; index < all.size(); ++index) {
      const Figures& own = figures[index];
      table.rows.push_back({all[index].name, static_cast<double>(clients), summarize(own.rate),
                            summarize(own.cpuUs), summarize(own.p50), summarize(own.p99),
                            summarize(own.serverBusyPercent), summarize(own.clientsBusyPercent)});
    }
  }
  return table;
}

std::vector<Target> targetsOf(const std::vector<Crowd>& crowds) {
  std::vector<Target> targets;
  for (const auto& [clients, figures] : crowds) {
    const auto crowd = formatNumber(clients) + " clients: ";
    const Samples& reactor = figures[kReactor].p99;
    const Samples& threads = figures[kThreads].p99;
    const Samples& better = median(reactor) < median(threads) ? reactor : threads;
    const Figures& weft = figures[kWeftByDefault];
    // A few clients leave nothing to batch.
    const double limit = clients >= 128 ? 0.85 : 1;
    targets.push_back(atMost(crowd + "CPU time / reactor's",
                             summarize(ratios(weft.cpuUs, figures[kReactor].cpuUs)), limit));
    targets.push_back(
        atMost(crowd + "p99 / better peer's", summarize(ratios(weft.p99, better)), 1));
  }
  return targets;
}

Plot echoPlot(const std::vector<Server>& all, const std::vector<Crowd>& crowds) {
  Plot plot{"cost",
            "An echo server on one CPU",
            2,
            {{.xLabel = "Clients", .yLabel = "CPU µs per request"},
             {.xLabel = "Clients", .yLabel = "p99 µs", .logarithmic = true}}};
  for (Panel& panel : plot.panels) {
    for (const Server& server : all) panel.series.push_back({server.name});
    for (const auto& [clients, figures] : crowds) {
      panel.categories.push_back(formatNumber(clients));
      for (std::size_t index = 0; index < all.size(); ++index) {
        const Figures& own = figures[index];
        panel.series[index].y.push_back(summarize(panel.logarithmic ? own.p99 : own.cpuUs));
      }
    }
  }
  return plot;
}

Report runEcho(const Effort& effort) {
  requireCpus(2);
  std::vector<Crowd> crowds{{4}, {128}, {1024}, {10'000}};
  if (effort.quick) crowds.resize(1);
  if (support::isGiven("clients")) {
    support::requireRange("clients", FLAGS_clients, 1, 20'000);
    crowds = {{FLAGS_clients}};
  }
  requireDescriptors(crowds.back().clients + 100);

  const auto all = servers();
  for (Crowd& crowd : crowds) crowd.figures.resize(all.size());
  runShuffledRounds(effort.rounds, crowds.size() * all.size(), [&](std::size_t index) {
    auto& [clients, figures] = crowds[index / all.size()];
    measure(all[index % all.size()], clients, effort.length, figures[index % all.size()]);
  });
  return {
      {echoTable(all, crowds)},
      targetsOf(crowds),
      {echoPlot(all, crowds)},
      {effort.describe() + " Each client sends 64 bytes as soon as its last are back.",
       "The targets are for Weft's default, io_uring without lending. CPU time includes polling.",
       "Where the clients are near 100% busy they set the pace, and a server that polls is charged "
       "for its waits.",
       "Where io_uring is not allowed, those rows use epoll."}};
}

}  // namespace

Experiment echoExperiment() {
  return {
      .name = "echo",
      .summary = "An echo server with a thread per connection, beside kernel threads and a reactor",
      .defaultRounds = 7,
      .defaultSeconds = 0.2,
      .flags = {"clients"},
      .run = runEcho};
}

}  // namespace weft::bench
