// The distribution's nginx and HAProxy, which fork their workers, drop their privileges, and
// replace their processes while they serve.

#include <csignal>
#include <filesystem>

#include "container_library.h"
#include "hosting_checks.h"
#include "testbed/needs.h"
#include "testbed/processes.h"
#include "testbed/web_server.h"
#include "web_visitors.h"

namespace weft::test {
namespace {

using testbed::WebProgram;
using testbed::WebServer;
using Pids = std::vector<pid_t>;

constexpr int kWebWorkers = 3;
constexpr int kPriority = 2;

// Whether the main thread of a running process blocks the signal.
bool blocksSignal(pid_t pid, int signal) {
  const auto status = support::readFile("/proc/" + std::to_string(pid) + "/status").value();
  const std::string key = "\nSigBlk:";
  const auto mask = std::stoull(status.substr(status.find(key) + key.size()), nullptr, 16);
  return (mask >> (signal - 1) & 1) != 0;
}

class WebServers : public WithArbiter {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(testbed::isInstalled("nginx"), "install nginx-light");
    WEFT_REQUIRE(testbed::isInstalled("haproxy"), "install haproxy");
    WithArbiter::SetUp();
  }

  void TearDown() override {
    if (visitors) {
      EXPECT_EQ(visitors->stop(), "");
    }
    if (server && HasFailure()) std::cerr << server->errors();
  }

  // Starts the server with a budget of one core, and visitors to it. Its priority is set only once
  // it runs, so later workers can have that only by joining the group of the first.
  void start(WebServer::Options options) {
    options.launcher =
        isInContainer
            ? asInContainer(arbiter->socket(), {"WEFT_MIN_CORES=1", "WEFT_MAX_CORES=1"})
            : arbiter->command("run") + CommandLine{"--min_cores=1", "--max_cores=1", "--"};
    options.workers = kWebWorkers;
    visitors.emplace(server.emplace(options).port());
    const pid_t worker = server->workerPids().at(0);
    EXPECT_TRUE(isHosted(*arbiter, worker));
    EXPECT_TRUE(steer(*arbiter, "set", worker, {"--priority=" + std::to_string(kPriority)}));
  }

  // Expects that these processes answer visitors while they are hosted in one group, and that they
  // hold one core between them.
  void expectToServeHosted(const Pids& workers) {
    const int before = visitors->repliesFrom(workers);
    for (const pid_t worker : workers) {
      ASSERT_TRUE(isHosted(*arbiter, worker));
      EXPECT_EQ(statusOf(*arbiter, worker).group, statusOf(*arbiter, workers.front()).group);
    }
    EXPECT_TRUE(eventually([&] {
      return std::ranges::any_of(workers, [&](pid_t worker) {
        const auto status = statusOf(*arbiter, worker);
        return status.state == State::kHosted && !status.cpus.empty() &&
               status.priority == kPriority;
      });
    }));
    EXPECT_TRUE(eventually([&] { return arbiter->coresOf(workers).size() == 1; }));
    EXPECT_TRUE(eventually([&] { return visitors->repliesFrom(workers) > before + 100; }));
  }

  // Waits until the `old` workers have ended and as many new ones have come, and returns those.
  Pids awaitSuccessors(const Pids& old) {
    Pids workers;
    EXPECT_TRUE(eventually([&] {
      return std::ranges::none_of(old, testbed::isRunning) &&
             (workers = server->workerPids()).size() == old.size();
    }));
    return workers;
  }

  // Having forked a worker, HAProxy's master executes itself once more, with its signals blocked.
  // Before it unblocks them it discards those that are pending, with or without Weft.
  void awaitMasterReadyFor(int signal) {
    EXPECT_TRUE(eventually([&] { return !blocksSignal(server->masterPid(), signal); }));
  }

  void expectToSurviveReloads(int signal) {
    auto workers = server->workerPids();
    expectToServeHosted(workers);
    for (int reload = 0; reload < 3 && !HasFailure(); ++reload) {
      SCOPED_TRACE(reload);
      awaitMasterReadyFor(signal);
      ::kill(server->masterPid(), signal);
      workers = awaitSuccessors(workers);
      expectToServeHosted(workers);
    }
  }

  // Has nginx execute its binary anew.
  void expectToSurviveUpgrade() {
    const pid_t oldMaster = server->masterPid();
    const auto oldWorkers = server->workerPids();
    expectToServeHosted(oldWorkers);

    ::kill(oldMaster, SIGUSR2);
    ASSERT_TRUE(eventually([&] {
      return server->masterPid() != oldMaster && server->workerPids().size() == oldWorkers.size();
    }));
    ::kill(oldMaster, SIGQUIT);
    expectToServeHosted(awaitSuccessors(oldWorkers));
    EXPECT_TRUE(eventually([&] { return !testbed::isRunning(oldMaster); }));
  }

  // Expects that the server ends on the signal for a graceful stop, and leaves the arbiter.
  void expectToStop(int signal) {
    EXPECT_EQ(visitors->stop(), "");
    auto processes = server->workerPids();
    processes.push_back(server->masterPid());
    ::kill(processes.back(), signal);
    EXPECT_TRUE(eventually([&] { return std::ranges::none_of(processes, testbed::isRunning); }));
    EXPECT_TRUE(eventually([&] { return arbiter::queryStatus(arbiter->socket()).apps.empty(); }));
  }

  // Runs a load over connections that stay open, while the core is taken away and given back.
  void expectOneBudgetUnderLoad() {
    const auto workers = server->workerPids();
    expectToServeHosted(workers);
    LoadGenerator load(server->port(), {.setFraction = 0.5, .protocol = testbed::Protocol::kHttp});
    load.start(kLightLoad);
    for (const pid_t worker : workers) EXPECT_TRUE(worksHosted(*arbiter, worker));

    // The settings of any one worker are those of all.
    ASSERT_TRUE(steer(*arbiter, "set", workers.front(), {"--min_cores=0", "--max_cores=0"}));
    EXPECT_TRUE(eventually([&] { return arbiter->coresOf(workers).empty(); }));
    EXPECT_TRUE(keepsAnswering(load));
    EXPECT_TRUE(arbiter->coresOf(workers).empty());
    ASSERT_TRUE(steer(*arbiter, "set", workers.back(), {"--min_cores=1", "--max_cores=1"}));
    expectToServeHosted(workers);
    expectMoreRepliesAndStop(load);
  }

  bool isInContainer = false;
  std::optional<WebServer> server;
  std::optional<WebVisitors> visitors;
};

TEST_F(WebServers, NginxWorkersShareOneBudget) {
  start({.program = WebProgram::kNginx});
  expectOneBudgetUnderLoad();
}

TEST_F(WebServers, NginxStaysHostedThroughReloads) {
  start({.program = WebProgram::kNginx, .asService = true});
  expectToSurviveReloads(SIGHUP);
  expectToStop(SIGQUIT);
}

TEST_F(WebServers, NginxStaysHostedThroughAnUpgradeOfItsBinary) {
  start({.program = WebProgram::kNginx, .asService = true});
  expectToSurviveUpgrade();
  expectToStop(SIGQUIT);
}

// The second master inherits its listening socket, and an environment that nginx has cleared.
TEST_F(WebServers, NginxStaysInOneGroupWithTheLibraryForContainers) {
  isInContainer = true;
  // No keeper connects for the workers, so they need what an allocation would give them.
  arbiter.emplace("[users.nobody]\nmax_cores = 1\n");
  std::filesystem::permissions(std::filesystem::path(arbiter->socket()).parent_path(),
                               std::filesystem::perms::others_exec,
                               std::filesystem::perm_options::add);
  start({.program = WebProgram::kNginx, .asService = true});
  expectToSurviveUpgrade();
  expectToStop(SIGQUIT);
}

TEST_F(WebServers, NginxReplacesWorkersThatWereKilled) {
  start({.program = WebProgram::kNginx, .asService = true});
  const auto old = server->workerPids();
  expectToServeHosted(old);
  // A killed worker takes its requests with it, so the visitors pause.
  EXPECT_EQ(visitors->stop(), "");
  for (const pid_t worker : old) ::kill(worker, SIGKILL);
  const auto workers = awaitSuccessors(old);
  visitors.emplace(server->port());
  expectToServeHosted(workers);
}

TEST_F(WebServers, HaproxyThreadsPassRequestsOnWhileTheCoreComesAndGoes) {
  const WebServer backend({.program = WebProgram::kNginx, .workers = 1});
  start({.program = WebProgram::kHaproxy, .backendPort = backend.port()});
  expectOneBudgetUnderLoad();
  expectToStop(SIGUSR1);
}

TEST_F(WebServers, HaproxyStaysHostedThroughReloadsInItsChroot) {
  start({.program = WebProgram::kHaproxy, .asService = true});
  expectToSurviveReloads(SIGUSR2);
  ASSERT_FALSE(HasFailure());
  const auto worker = "/proc/" + std::to_string(server->workerPids().at(0));
  EXPECT_NE(std::filesystem::read_symlink(worker + "/root"), "/");
  EXPECT_FALSE(contains(support::readFile(worker + "/status").value(), "\nUid:\t0\t"));
  awaitMasterReadyFor(SIGUSR1);
  expectToServeHosted(server->workerPids());
  EXPECT_EQ(testbed::threadsOf(server->masterPid()).size(), 1) << "the master needs no runtime";
  expectToStop(SIGUSR1);
}

}  // namespace
}  // namespace weft::test
