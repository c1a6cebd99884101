// The distribution's PostgreSQL, which forks a process for each client and wakes them by signals.

#include <csignal>
#include <filesystem>

#include "hosting_checks.h"
#include "support/text.h"
#include "testbed/needs.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

const std::string kPrograms = "/usr/lib/postgresql/15/bin/";
// PostgreSQL refuses to run as root. A change of user would cancel the parent-death signal.
const CommandLine kAsNobody = {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
                               "--pdeathsig=keep"};

class HostedPostgres : public WithArbiter {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(testbed::isInstalled(kPrograms + "postgres"), "install postgresql-15");
    WithArbiter::SetUp();
  }

  // A copy of `weft` and its library that the server's user can read, wherever the build is.
  std::string copyWeft() const {
    fs::create_directories(directory.file("bin"));
    fs::create_directories(directory.file("lib"));
    fs::copy(kWeft, directory.file("bin"));
    fs::copy(WEFT_BIN_DIR "/../lib/weft", directory.file("lib/weft"));
    return directory.file("bin/weft");
  }

  CommandLine client(const std::string& program) const {
    return {kPrograms + program, "--host=" + directory.path(), "--username=nobody", "postgres"};
  }

  std::string query(const std::string& sql) const {
    const auto run = runProgram(client("psql") + CommandLine{"-XAt", "-c", sql});
    return std::string(support::trim(run.output));
  }

  const testbed::TemporaryDirectory directory;
};

TEST_F(HostedPostgres, ServesClientsThatWaitForEachOthersLocks) {
  auto launcher = arbiter->command("run") + CommandLine{"--"};
  launcher[0] = copyWeft();
  ASSERT_EQ(runProgram({"chown", "-R", "nobody", directory.path()}).status, 0);
  const auto data = "--pgdata=" + directory.file("data");
  const auto created = runProgram(kAsNobody + CommandLine{kPrograms + "initdb", data, "--no-sync",
                                                          "--no-locale", "--auth=trust"});
  ASSERT_EQ(created.status, 0) << created.errors;
  support::ChildProcess server(launcher + kAsNobody +
                               CommandLine{kPrograms + "postgres", "-D", directory.file("data"),
                                           "-k", directory.path(), "-h", "", "-F"});
  testbed::awaitStart(server, "PostgreSQL", [&] { return query("select 1") == "1"; });

  {
    const support::ChildProcess sleeper(client("psql") +
                                        CommandLine{"-X", "-c", "select pg_sleep(100)"});
    std::optional<pid_t> backend;
    ASSERT_TRUE(eventually([&] {
      return backend = support::parseNumber<pid_t>(
                 query("select pid from pg_stat_activity where wait_event = 'PgSleep'"));
    }));
    EXPECT_TRUE(isHosted(*arbiter, *backend));
    // This sends the backend a signal, which must end its wait.
    EXPECT_EQ(query("select pg_terminate_backend(" + std::to_string(*backend) + ", 20000)"), "t");
  }

  // Every transaction updates the one row of the table of branches.
  ASSERT_EQ(runProgram(client("pgbench") + CommandLine{"--initialize"}).status, 0);
  const auto run = runProgram(client("pgbench") + CommandLine{"--client=8", "--transactions=100"});
  EXPECT_EQ(run.status, 0) << run.errors;
  EXPECT_EQ(query("select count(*), sum(delta) = (select sum(bbalance) from pgbench_branches) "
                  "from pgbench_history"),
            "800|t");
  EXPECT_EQ(server.stop(SIGINT, kHangTimeout), 0) << server.errors();
}

}  // namespace
}  // namespace weft::test
