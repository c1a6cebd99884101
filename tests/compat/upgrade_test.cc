// An upgrade restarts the arbiter but not the caches, so the programs of two releases must work
// together. These tests mix a release's `weft` and arbiter with today's, on real cpusets.
//
// They hold for dedicated and lent cores alike, so it does not matter which `weft run` asks for by
// default.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>

#include "e2e/hosted_memcached.h"
#include "testbed/temporary_directory.h"

namespace weft::test {
namespace {

using nlohmann::json;
using support::CpuList;

// The folder of today's programs.
const std::string kToday = WEFT_BIN_DIR;

// Whether a thread of the process may run on `cpu` and on no other.
bool hasThreadConfinedTo(pid_t pid, int cpu) {
  const std::filesystem::directory_iterator tasks("/proc/" + std::to_string(pid) + "/task");
  return std::any_of(begin(tasks), end(tasks), [&](const auto& task) {
    const auto status = support::readFile(task.path() / "status").value_or("");
    return status.find("Cpus_allowed_list:\t" + std::to_string(cpu) + "\n") != std::string::npos;
  });
}

std::string cpusetOf(pid_t pid) {
  return support::readFile("/proc/" + std::to_string(pid) + "/cpuset").value_or("");
}

// One scope and socket, on which arbiters of either release run in turn. The parameter is the
// release's version. Functions take the folder of the programs to use: `released` or kToday.
class Upgrade : public WithCpusets, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(std::filesystem::exists(release + "/built"),
                 "the release is not built. That takes a git clone with its history; see the test "
                 "Compat.VERSION.Build");
    WithCpusets::SetUp();
    // memcached has to reach the socket again after it has become the user `nobody`.
    std::filesystem::permissions(directory.path(), std::filesystem::perms::others_exec,
                                 std::filesystem::perm_options::add);
  }

  // By now the test's servers have ended, so an arbiter has nothing to remember.
  void TearDown() override {
    if (!arbiter) return;
    arbiter->stop();
    EXPECT_EQ(restoreWith(kToday).status, 0);
    EXPECT_FALSE(std::filesystem::exists(stateFile));
  }

  CommandLine arbiterCommand(const std::string& programs) const {
    return {programs + "/weft-arbiter", "--scope=" + scope, "--socket=" + socket};
  }

  CommandLine weft(const std::string& programs, const std::string& subcommand) const {
    return {programs + "/weft", subcommand, "--socket=" + socket};
  }

  void startArbiter(const std::string& programs, const CommandLine& flags = {}) {
    arbiter.emplace(arbiterCommand(programs) + flags);
    testbed::awaitStart(*arbiter, "the arbiter",
                        [&] { return runProgram(weft(programs, "status")).status == 0; });
  }

  Finished restoreWith(const std::string& programs) const {
    return runProgram(arbiterCommand(programs) + CommandLine{"--restore"});
  }

  // memcached drops its privileges, so a later arbiter admits it only because of the saved state.
  Memcached startMemcached(const std::string& programs, const CommandLine& flags = {}) const {
    return Memcached(
        {.launcher = weft(programs, "run") + flags + CommandLine{"--max_cores=1", "--"},
         .user = "nobody",
         .reportsHostStatus = true});
  }

  // The entry of process `pid` in `weft status --json`, or null.
  json statusOf(pid_t pid, const std::string& programs) const {
    const Finished run = runProgram(weft(programs, "status") + CommandLine{"--json"});
    if (run.status != 0) throw std::runtime_error("weft status failed: " + run.errors);
    const json status = json::parse(run.output);
    for (const json& app : status.at("apps")) {
      if (app.at("pid") == pid) return app;
    }
    return {};
  }

  // The arbiter, the server and the kernel agree on one core, and both releases' `weft` show it.
  bool holdsCore(const Memcached& server) const {
    return std::ranges::all_of(std::array{released, kToday}, [&](const std::string& programs) {
      const json app = statusOf(server.pid(), programs);
      return !app.is_null() && app.at("cpus").size() == 1 && app.at("requested_cores") == 1 &&
             app.at("utilization").is_number() && server.hostStatus().cores == 1 &&
             hasThreadConfinedTo(server.pid(), app.at("cpus").at(0));
    });
  }

  bool holdsNoCore(const Memcached& server) const {
    return std::ranges::all_of(std::array{released, kToday}, [&](const std::string& programs) {
      const json app = statusOf(server.pid(), programs);
      return !app.is_null() && app.at("cpus").empty() && server.hostStatus().cores == 0;
    });
  }

  // The load, which must be running, brings a core. Stopping it makes the server give the core up.
  void expectGrantAndRelease(const Memcached& server, LoadGenerator& load) {
    ASSERT_TRUE(eventually([&] { return holdsCore(server); })) << arbiter->errors();
    for (const std::string& programs : {released, kToday}) {
      EXPECT_TRUE(contains(runProgram(weft(programs, "status")).output, "  memcached  "));
    }
    expectMoreRepliesAndStop(load);
    EXPECT_TRUE(eventually([&] { return holdsNoCore(server); })) << arbiter->errors();
  }

  // Replaces the released arbiter with today's while a released memcached is under load.
  void upgradeUnderLoad(int signal, const CommandLine& flags = {}) {
    startArbiter(released);
    const auto server = startMemcached(released, flags);
    LoadGenerator load(server.port(), kMixed);
    load.start(kSteadyLoad);
    ASSERT_TRUE(eventually([&] { return holdsCore(server); })) << arbiter->errors();

    EXPECT_EQ(arbiter->stop(signal), signal == SIGKILL ? 128 + SIGKILL : 0);
    EXPECT_TRUE(eventually([&] { return server.hostStatus().cores == 0; }));
    startArbiter(kToday);
    expectGrantAndRelease(server, load);
  }

  void serveWithReleasedArbiter(const CommandLine& flags = {}) {
    startArbiter(released);
    const auto server = startMemcached(kToday, flags);
    LoadGenerator load(server.port(), kMixed);
    load.start(kSteadyLoad);
    expectGrantAndRelease(server, load);
  }

  const std::string release = WEFT_COMPAT_DIR "/" + std::string(GetParam());
  const std::string released = release + "/build/bin";
  const testbed::TemporaryDirectory directory;
  const std::string socket = directory.file("arbiter.sock");
  const std::string scope = "weft-compat-" + std::to_string(::getpid());
  const std::string stateFile = "/run/weft-scope-" + scope + "/state.json";
  std::optional<support::ChildProcess> arbiter;
};

TEST_P(Upgrade, ReleasedMemcachedServesThroughARestartOfTheArbiter) { upgradeUnderLoad(SIGTERM); }

TEST_P(Upgrade, ReleasedMemcachedThatLendsServesThroughARestartOfTheArbiter) {
  upgradeUnderLoad(SIGTERM, {"--lend"});
}

TEST_P(Upgrade, TodaysArbiterStartsAfterTheReleasedOneWasKilled) { upgradeUnderLoad(SIGKILL); }

TEST_P(Upgrade, ReleasedMemcachedGetsACoreFromAnAllocationWithLabels) {
  std::filesystem::create_directory(directory.file("allocations"));
  std::ofstream(directory.file("allocations/a.toml")) << "max_cores = 1\npod = 'cache-0'";
  startArbiter(kToday, {"--allocations=" + directory.file("allocations")});
  const Memcached server(
      {.launcher = {released + "/weft", "run",
                    "--socket=" + directory.file("allocations/a/arbiter.sock"), "--"},
       .user = "root",
       .reportsHostStatus = true});
  LoadGenerator load(server.port(), kMixed);
  load.start(kSteadyLoad);
  expectGrantAndRelease(server, load);
  EXPECT_EQ(statusOf(server.pid(), kToday).at("pod"), "cache-0");
}

TEST_P(Upgrade, ReleasedMemcachedStartsUnderTodaysArbiter) {
  startArbiter(kToday);
  const auto server = startMemcached(released);
  LoadGenerator load(server.port(), kMixed);
  load.start(kSteadyLoad);
  expectGrantAndRelease(server, load);
}

TEST_P(Upgrade, TodaysMemcachedWorksWithTheReleasedArbiter) { serveWithReleasedArbiter(); }

TEST_P(Upgrade, TodaysMemcachedThatLendsWorksWithTheReleasedArbiter) {
  serveWithReleasedArbiter({"--lend"});
}

TEST_P(Upgrade, EitherBatchCommandJoinsEitherArbiter) {
  for (const auto& [daemon, command] : {std::pair{released, kToday}, {kToday, released}}) {
    startArbiter(daemon);
    const Finished run =
        runProgram(weft(command, "batch") + CommandLine{"cat", "/proc/self/cpuset"});
    EXPECT_TRUE(contains(run.output, "/" + scope + "/")) << run.errors;
  }
}

TEST_P(Upgrade, TodaysArbiterRestoresWhatAKilledReleasedOneLeft) {
  startArbiter(released);
  const support::ChildProcess job(weft(released, "batch") + CommandLine{"sleep", "100"});
  ASSERT_TRUE(eventually([&] { return cpusetOf(job.pid()) != cpusetOf(::getpid()); }));
  const auto server = startMemcached(released, {"--min_cores=1", "--lend=false"});
  ASSERT_TRUE(eventually([&] { return holdsCore(server); })) << arbiter->errors();

  EXPECT_EQ(arbiter->stop(SIGKILL), 128 + SIGKILL);
  const std::string cgroup = cpusetMount() + "/" + scope;
  ASSERT_TRUE(std::filesystem::exists(stateFile));
  ASSERT_TRUE(std::filesystem::exists(cgroup));
  ASSERT_NE(support::getAffinity(job.pid()), allCpus);

  const Finished restored = restoreWith(kToday);
  EXPECT_EQ(restored.status, 0) << restored.errors;
  EXPECT_FALSE(std::filesystem::exists(cgroup));
  EXPECT_FALSE(std::filesystem::exists(socket));
  EXPECT_EQ(support::getAffinity(job.pid()), allCpus);
  EXPECT_EQ(cpusetOf(job.pid()), cpusetOf(::getpid()));
  EXPECT_EQ(cpusetOf(server.pid()), cpusetOf(::getpid()));
}

INSTANTIATE_TEST_SUITE_P(Compat, Upgrade, testing::Values(WEFT_RELEASES));

}  // namespace
}  // namespace weft::test
