// weft-bench echo: a thread per connection on Weft, beside kernel threads and an epoll reactor.

#include <gflags/gflags.h>

#include <algorithm>
#include <ctime>
#include <stdexcept>

#include "bench/experiment.h"
#include "bench/placement.h"
#include "bench/programs.h"
#include "bench/rounds.h"
#include "cli/commands.h"
#include "echo_clients.h"

DEFINE_int32(clients, 0, "measure only this many clients (default: 4, 128, 1024 and 10000)");

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

struct Server {
  std::string name;
  CommandLine command;
  std::vector<std::string> environment;
};

enum : std::size_t { kReactor, kThreads };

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
};

double cpuSecondsOf(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("the echo server ended during a measurement");
  }
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

void measure(const Server& server, int clientCount, const support::CpuList& cpus, Figures& into) {
  // The server inherits this placement.
  const ScopedPlacement onServerCpu({.cpu = cpus.back()});
  support::ChildProcess process(server.command, {.environment = server.environment});
  const ScopedPlacement onClientCpu({.cpu = cpus.front()});
  awaitStart(process, server.name, [&] { return process.output().ends_with('\n'); });

  EchoClients clients(std::stoi(process.output()), clientCount);
  clients.run(50ms);
  const double cpuBefore = cpuSecondsOf(process.pid());
  const auto begin = Clock::now();
  const Samples latencies = clients.run(clientCount > 2000 ? 500ms : 200ms);
  const std::chrono::duration<double> elapsed = Clock::now() - begin;
  const auto requests = static_cast<double>(latencies.size());
  into.cpuUs.push_back((cpuSecondsOf(process.pid()) - cpuBefore) * 1e6 / requests);
  into.rate.push_back(requests / elapsed.count());
  into.p50.push_back(median(latencies));
  into.p99.push_back(percentile(latencies, 99));
}

Report runEcho(int rounds) {
  const auto cpus = support::getAffinity();
  if (cpus.size() < 2) throw std::runtime_error("this needs two CPUs; widen the affinity");
  std::vector<int> counts{4, 128, 1024, 10'000};
  if (cli::isGiven("clients")) {
    cli::requireRange("clients", FLAGS_clients, 1, 20'000);
    counts = {FLAGS_clients};
  }
  if (!makeRoomForClients(counts.back())) {
    throw std::runtime_error(
        "too few descriptors for the clients; raise ulimit -Hn, or lower --clients");
  }

  const auto all = servers();
  std::vector<Figures> figures(counts.size() * all.size());
  runShuffledRounds(rounds, figures.size(), [&](std::size_t index) {
    measure(all[index % all.size()], counts[index / all.size()], cpus, figures[index]);
  });

  Table table{"echo",
              "One CPU for the server, another for its clients",
              {{"server", "Server"},
               {"clients", "Clients"},
               {"requests_per_second", "Requests/s"},
               {"cpu_us", "CPU µs each", 2},
               {"p50_us", "p50 µs"},
               {"p99_us", "p99 µs"},
               {"cpu_over_reactor", "CPU / reactor's", 2},
               {"p99_over_best_peer", "p99 / better peer's", 2}}};
  for (std::size_t index = 0; index < figures.size(); ++index) {
    const Figures& own = figures[index];
    const Figures* const group = &figures[index - index % all.size()];
    const double bestP99 = std::min(median(group[kReactor].p99), median(group[kThreads].p99));
    table.rows.push_back(
        {all[index % all.size()].name, static_cast<double>(counts[index / all.size()]),
         median(own.rate), median(own.cpuUs), median(own.p50), median(own.p99),
         median(own.cpuUs) / median(group[kReactor].cpuUs), median(own.p99) / bestP99});
  }
  return {
      {table},
      {"Medians of " + std::to_string(rounds) +
           " rounds in shuffled order. Each client sends 64 bytes as soon as its last are back.",
       "The targets are 1.00 or less in the last two columns. CPU time includes polling.",
       "Where io_uring is not allowed, those rows use epoll."}};
}

}  // namespace

Experiment echoExperiment() {
  return {
      .name = "echo",
      .summary = "An echo server with a thread per connection, beside kernel threads and a reactor",
      .defaultRounds = 7,
      .flags = {"clients"},
      .run = runEcho};
}

}  // namespace weft::bench
