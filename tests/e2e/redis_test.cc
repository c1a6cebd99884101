// The distribution's Redis, whose main thread is the one that serves.

#include <csignal>

#include "cli/run_program.h"
#include "support/text.h"
#include "testbed/processes.h"
#include "with_arbiter.h"

namespace weft::test {
namespace {

class HostedRedis : public WithArbiter {
 protected:
  void start(const CommandLine& flags, const CommandLine& arguments = {}) {
    server.emplace(arbiter->command("run") + flags +
                   CommandLine{"--", "redis-server", "--port", "0", "--unixsocket", socket, "--dir",
                               directory.path(), "--save", "", "--enable-debug-command", "yes"} +
                   arguments);
    testbed::awaitStart(*server, "Redis", [&] { return ask({"ping"}) == "PONG"; });
  }

  std::string ask(const CommandLine& command) const {
    const auto client = runProgram(CommandLine{"redis-cli", "-s", socket} + command);
    return std::string(support::trim(client.output));
  }

  CommandLine benchmark(const CommandLine& arguments) const {
    return CommandLine{"redis-benchmark", "-s", socket, "-q"} + arguments;
  }

  bool holdsCore() const { return !arbiter->coresOf(server->pid()).empty(); }

  long readsBy(const std::string& prefix) const { return testbed::readsBy(server->pid(), prefix); }

  const testbed::TemporaryDirectory directory;
  const std::string socket = directory.file("redis.sock");
  std::optional<support::ChildProcess> server;
};

TEST_F(HostedRedis, GetsACoreUnderLoadAndGivesItBack) {
  start({});
  {
    const support::ChildProcess load(benchmark({"-t", "set,get", "-l"}));
    EXPECT_TRUE(eventually([&] { return holdsCore() && readsBy("weft-core") > 5000; }));
  }
  EXPECT_TRUE(eventually([&] { return !holdsCore(); }));
  EXPECT_EQ(server->stop(SIGTERM, kHangTimeout), 0);
  EXPECT_TRUE(contains(server->output(), "SIGTERM"));
  EXPECT_EQ(server->errors(), "");
}

TEST_F(HostedRedis, CompletesEveryKindOfBenchmark) {
  start({"--min_cores=1"});
  const auto run = runProgram(benchmark({"-n", "1000", "-c", "10"}));
  EXPECT_EQ(run.status, 0) << run.errors;
  EXPECT_EQ(ask({"get", "counter:__rand_int__"}), "1000");
  EXPECT_GT(readsBy("weft-"), 10 * readsBy("redis-server"));
}

TEST_F(HostedRedis, KeepsTimeWithAndWithoutACore) {
  for (const std::string cores : {"0", "1"}) {
    start({"--min_cores=" + cores, "--max_cores=" + cores});
    // Nothing but the timeout of epoll_wait ends this command, or removes an unread key.
    const auto before = std::chrono::steady_clock::now();
    EXPECT_EQ(ask({"--no-raw", "blpop", "nothing", "0.2"}), "(nil)");
    EXPECT_GE(std::chrono::steady_clock::now() - before, std::chrono::milliseconds(199));
    EXPECT_EQ(ask({"set", "brief", "x", "px", "50"}), "OK");
    EXPECT_TRUE(eventually([&] { return ask({"dbsize"}) == "0"; }));
  }
}

TEST_F(HostedRedis, SavesInAForkedChildAndReloads) {
  start({"--min_cores=1"});
  ASSERT_TRUE(eventually([&] { return holdsCore(); }));
  ASSERT_EQ(ask({"debug", "populate", "20000"}), "OK");
  const auto digest = ask({"debug", "digest"});
  ASSERT_EQ(digest.size(), 40);
  ASSERT_EQ(ask({"bgsave"}), "Background saving started");
  EXPECT_TRUE(eventually([&] {
    return contains(ask({"info", "persistence"}), "bgsave_in_progress:0");
  }));
  EXPECT_TRUE(contains(ask({"info", "persistence"}), "rdb_last_bgsave_status:ok"));

  // The child's end took nothing from the parent.
  const long reads = readsBy("weft-core");
  EXPECT_TRUE(eventually([&] { return ask({"ping"}) == "PONG" && readsBy("weft-core") > reads; }));
  ask({"shutdown", "nosave"});
  EXPECT_EQ(server->wait(kHangTimeout), 0);

  start({"--min_cores=1"});
  EXPECT_EQ(ask({"dbsize"}), "20000");
  EXPECT_EQ(ask({"debug", "digest"}), digest);
}

TEST_F(HostedRedis, WorksWithIoThreads) {
  start({"--min_cores=1"}, {"--io-threads", "2", "--io-threads-do-reads", "yes"});
  ASSERT_TRUE(eventually([&] { return holdsCore(); }));
  // Redis turns to those threads only when several clients are waiting at once.
  int increments = 0;
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(runProgram(benchmark({"-n", "1000", "-t", "incr"})).status, 0);
    increments += 1000;
    return readsBy("io_thd") > 0;
  }));
  EXPECT_EQ(ask({"get", "counter:__rand_int__"}), std::to_string(increments));
  EXPECT_GT(readsBy("weft-core"), 0);
}

}  // namespace
}  // namespace weft::test
