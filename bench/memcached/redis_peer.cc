#include "memcached/redis_peer.h"

#include <unistd.h>

#include <system_error>

#include "memcached/two_cpus.h"
#include "testbed/cpu_time.h"
#include "testbed/loopback.h"
#include "testbed/needs.h"
#include "testbed/redis_cluster.h"

namespace weft::bench {
namespace {

using Kind = RedisPeer::Kind;

constexpr auto kWarmUp = std::chrono::milliseconds(20);

// The kernel adds up another process's CPU time only at a tick, or when a thread goes to sleep.
constexpr auto kSettling = std::chrono::milliseconds(1);

// The build's own copy of a program if there is one, else that on the path, else nothing.
std::string findProgram(const std::string& folder, const std::string& name) {
  const auto own = besideThisProgram("../servers/" + folder + "/bin/" + name);
  return ::access(own.c_str(), X_OK) == 0 ? own : isInstalled(name) ? name : "";
}

// " 8.8" for a server that says "v=8.8.0".
std::string versionOf(const std::string& program) {
  support::ChildProcess process({program, "--version"});
  process.wait(std::chrono::minutes(1));
  const auto output = process.output();
  const auto label = output.find("v=");
  if (label == std::string::npos) return "";
  const auto start = label + 2;
  return " " + output.substr(start, output.find('.', output.find('.', start) + 1) - start);
}

bool isListening(int port) try {
  connectToLoopback(port);
  return true;
} catch (const std::system_error&) {
  return false;
}

}  // namespace

std::vector<RedisPeer> findRedisPeers(std::vector<std::string>& notes) {
  const auto stock = "Redis" + versionOf("redis-server");
  const auto newest = findProgram("redis8", "redis-server");
  std::vector<RedisPeer> peers = {{stock, Kind::kStock},
                                  {stock + " on Weft", Kind::kWeft},
                                  {stock + " Cluster", Kind::kCluster},
                                  {"Redis" + versionOf(newest) + ", I/O threads", Kind::kIoThreads,
                                   newest, "io-threads 2\nio-threads-do-reads yes\n"}};
  const std::string remedy = "; `cmake --build build --target peer_servers` gets it with ";
  if (newest == "redis-server") {
    notes.push_back(
        "I/O threads are those of the Redis on the path, since the build has no Redis 8" + remedy +
        "micromamba.");
  }
  if (const auto valkey = findProgram("valkey", "valkey-server"); !valkey.empty()) {
    // Left to itself, Valkey would take longer than a turn to decide that it needs the threads.
    peers.push_back({"Valkey" + versionOf(valkey) + ", I/O threads", Kind::kIoThreads, valkey,
                     "io-threads 2\nio-threads-always-active yes\n"});
  } else {
    notes.push_back("Valkey is left out" + remedy + "micromamba.");
  }
  if (const auto mini = findProgram("mini-redis", "mini-redis-server"); !mini.empty()) {
    peers.push_back(
        {.name = "mini-redis", .kind = Kind::kMiniRedis, .program = mini, .mostClients = 250});
  } else {
    notes.push_back("mini-redis is left out" + remedy + "cargo.");
  }
  return peers;
}

RunningPeer::RunningPeer(const RedisPeer& peer, const Workload& workload) {
  if (peer.kind == Kind::kStock || peer.kind == Kind::kWeft) {
    testbed_.emplace(
        Testbed::Options{.server = peer.kind == Kind::kStock ? Server::kStock : Server::kWeft,
                         .workload = workload,
                         .holdsCores = true,
                         .realTimeLoad = false});
    return;
  }
  load_.emplace(startOnTwoCpus(peer), workload, splitCpus().clients);
  load_->preload();
  signalProcesses(SIGSTOP);
}

// A stopped process would not act on SIGTERM.
RunningPeer::~RunningPeer() { signalProcesses(SIGCONT); }

std::vector<int> RunningPeer::startOnTwoCpus(const RedisPeer& peer) {
  const CommandLine pinned = {"taskset", "--cpu-list",
                              support::formatCpuList(twoServerCpus(splitCpus()))};
  if (peer.kind == Kind::kMiniRedis) {
    const int port = findFreePort();
    processes_ = {
        &miniRedis_.emplace(pinned + CommandLine{peer.program, "--port", std::to_string(port)})};
    awaitStart(*miniRedis_, peer.name, [port] { return isListening(port); });
    return {port};
  }
  const Redis::Options options{.launcher = pinned, .program = peer.program, .config = peer.config};
  if (peer.kind == Kind::kCluster) {
    nodes_ = startRedisCluster(2, options);
  } else {
    nodes_.emplace_back(options);
  }
  std::vector<int> ports;
  for (Redis& node : nodes_) {
    processes_.push_back(&node.process());
    ports.push_back(node.port());
  }
  return ports;
}

void RunningPeer::signalProcesses(int number) {
  for (support::ChildProcess* process : processes_) process->signal(number);
}

RunningPeer::Turn RunningPeer::takeTurn(Clock::duration length) {
  const auto runFor = [this](Clock::duration duration) {
    signalProcesses(SIGCONT);
    LoadResult result = load().runClosedLoop(duration);
    signalProcesses(SIGSTOP);
    result.requireCorrect();
    sleepFor(kSettling);
    return result;
  };
  runFor(kWarmUp);

  std::deque<CpuMeter> servers;
  if (testbed_) servers.emplace_back(testbed_->serverPid());
  for (const support::ChildProcess* process : processes_) servers.emplace_back(process->pid());
  const CpuMeter clients(::getpid());
  const LoadResult result = runFor(length);
  const Seconds elapsed = clients.elapsed() - kSettling;
  Seconds used{};
  for (const CpuMeter& meter : servers) used += meter.used();
  const auto requests = static_cast<double>(result.correct());
  return {.requestsPerSecond = requests / elapsed.count(),
          .cpuUs = 1e6 * used.count() / requests,
          .p99Us = percentile(result.latenciesUs, 99),
          .serverPercent = 100 * (used / elapsed),
          .clientsBusyPercent = clients.busyPercent(load().threads())};
}

}  // namespace weft::bench
