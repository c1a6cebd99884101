// The ways in which servers are started, sandboxed and examined by their operators.

#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>
#include <fstream>

#include "hosting_checks.h"
#include "testbed/loopback.h"
#include "testbed/processes.h"
#include "with_arbiter.h"

namespace weft::test {
namespace {

using support::ChildProcess;

const std::string kAwkward = WEFT_BIN_DIR "/awkward_program";

class Launch : public WithArbiter {
 protected:
  CommandLine hosted(const CommandLine& command) const {
    return arbiter->command("run") + CommandLine{"--min_cores=1", "--"} + command;
  }

  CommandLine redis(const std::string& socket = "redis.sock") const {
    return {"redis-server",   "--port", "0", "--unixsocket", directory.file(socket), "--dir",
            directory.path(), "--save", ""};
  }

  CommandLine client(const CommandLine& command, const std::string& socket = "redis.sock") const {
    return CommandLine{"redis-cli", "-s", directory.file(socket)} + command;
  }

  bool answers(const std::string& socket = "redis.sock") const {
    return eventually([&] { return runProgram(client({"ping"}, socket)).output == "PONG\n"; });
  }

  // The filter kills for the calls, or with "refuse" makes them fail.
  static CommandLine forbidding(const std::vector<long>& calls, const char* how = "forbid") {
    CommandLine command{kAwkward, how};
    for (const long call : calls) command.push_back(std::to_string(call));
    return command + CommandLine{"--"};
  }

  const testbed::TemporaryDirectory directory;
};

TEST_F(Launch, ADaemonThatShedsEverythingStillJoinsEachNewArbiter) {
  const ChildProcess server(hosted({kAwkward, "daemon"}));
  EXPECT_TRUE(worksHosted(*arbiter, server.pid()));
  arbiter->restart();
  EXPECT_TRUE(eventually([&] { return !arbiter->coresOf(server.pid()).empty(); }));
}

TEST_F(Launch, TwoServersOfOneScriptFormOneGroup) {
  const ChildProcess script(
      hosted({"sh", "-c",
              "trap 'kill $a $b' TERM; cd $0; run='redis-server --port 0 --unixsocket'; "
              "$run a.sock & a=$!; $run b.sock & b=$!; wait",
              directory.path()}));
  ASSERT_TRUE(answers("a.sock") && answers("b.sock"));
  const auto servers = testbed::childrenOf(script.pid());
  ASSERT_EQ(servers.size(), 2);
  for (const pid_t pid : servers) EXPECT_TRUE(worksHosted(*arbiter, pid));
  EXPECT_EQ(statusOf(*arbiter, servers[0]).group, statusOf(*arbiter, servers[1]).group);
  for (const std::string socket : {"a.sock", "b.sock"}) {
    runProgram(client({"shutdown", "nosave"}, socket));
  }
}

TEST_F(Launch, RedisIsHostedUnderAFilterWithoutTheResourceCalls) {
  const ChildProcess server(forbidding({SYS_sched_setaffinity, SYS_sched_setattr, SYS_setpriority,
                                        SYS_sched_setscheduler, SYS_sched_setparam}) +
                            hosted(redis()));
  EXPECT_TRUE(worksHosted(*arbiter, server.pid()));
  EXPECT_TRUE(answers());
}

TEST_F(Launch, RedisIsHostedOnEpollUnderAFilterThatKillsForIoUring) {
  const ChildProcess server(
      forbidding({SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register}) +
      hosted(redis()));
  EXPECT_TRUE(worksHosted(*arbiter, server.pid()));
  EXPECT_TRUE(answers());
  EXPECT_TRUE(eventually(
      [&] { return statusOf(*arbiter, server.pid()).io == arbiter::IoChoice::kSwitchedOff; }));
}

TEST_F(Launch, OnlyWhatAFilterWouldBreakIsSwitchedOff) {
  const auto settingsUnder = [&](const char* how, long call) {
    return runProgram(forbidding({call}, how) +
                          hosted({"sh", "-c", "printf '%s ' $WEFT_IO_URING $WEFT_HOLD_WRITES"}),
                      {"WEFT_IO_URING=1", "WEFT_HOLD_WRITES=always"})
        .output;
  };
  EXPECT_EQ(settingsUnder("forbid", SYS_setpriority), "1 always ");
  for (const long call : {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register}) {
    EXPECT_EQ(settingsUnder("forbid", call), "0 always ") << call;
  }
  EXPECT_EQ(settingsUnder("refuse", SYS_io_uring_setup), "1 always ");
  EXPECT_EQ(settingsUnder("refuse", SYS_getsockopt), "1 never ");
}

TEST_F(Launch, RedisRunsUnhostedUnderAFilterThatWouldKillTheRuntime) {
  const ChildProcess server(forbidding({SYS_timerfd_create}) + hosted(redis()));
  EXPECT_TRUE(answers());
  EXPECT_TRUE(contains(server.errors(), "forbids the system call timerfd_create"));
}

TEST_F(Launch, AFilterThatALauncherAddsLaterIsHeededToo) {
  const ChildProcess onEpoll(hosted(forbidding({SYS_io_uring_setup}) + redis("a.sock")));
  EXPECT_TRUE(worksHosted(*arbiter, onEpoll.pid()));
  EXPECT_TRUE(answers("a.sock"));

  const ChildProcess unhosted(forbidding({SYS_acct}) +
                              hosted(forbidding({SYS_timerfd_create}) + redis("b.sock")));
  EXPECT_TRUE(answers("b.sock"));
  EXPECT_TRUE(contains(unhosted.errors(), "forbids the system call timerfd_create"));
}

TEST_F(Launch, AProgramThatIsNoServerMakesNoCallsToTryAFilter) {
  const Finished run =
      runProgram(hosted(forbidding({SYS_prctl, SYS_clone}) + CommandLine{"sh", "-c", "exit 7"}));
  EXPECT_EQ(run.status, 7) << run.errors;
}

TEST_F(Launch, AServerGetsBackTheRoomForTasksThatWeftHadTaken) {
  for (const char* how : {"fork", "spawn", "thread"}) {
    const Finished run = runProgram(hosted({kAwkward, "crowd", how}));
    EXPECT_EQ(run.status, 0) << how;
    EXPECT_TRUE(contains(run.errors, "raise ulimit -u")) << how;
  }
}

TEST_F(Launch, EveryWayToExecuteRestoresAClearedEnvironment) {
  for (const char* function : {"execl", "execlp", "execle", "fexecve", "execveat"}) {
    const std::string environment = runProgram(hosted({kAwkward, "shed", function})).output;
    for (const char* entry : {"OWN=1\n", "WEFT_MIN_CORES=1\n", "/libweft-host.so\n"}) {
      EXPECT_TRUE(contains(environment, entry)) << function;
    }
  }
}

TEST_F(Launch, AProgramThatImportsRseqRunsUnhostedAndIsListedWithTheReason) {
  const ChildProcess server(hosted({kAwkward + "_rseq", "daemon"}));
  EXPECT_TRUE(eventually([&] {
    return static_cast<bool>(contains(statusOf(*arbiter, server.pid()).stateReason, "rseq"));
  }));
  EXPECT_EQ(statusOf(*arbiter, server.pid()).state, State::kUnhosted);
}

TEST_F(Launch, AUserWhoMayHaveNoCoresIsServedAsByStock) {
  arbiter.emplace("[users.0]\nmax_cores = 0\n");
  const ChildProcess server(hosted(redis()));
  EXPECT_TRUE(answers());
  EXPECT_TRUE(becomes(*arbiter, server.pid(), State::kNoCores));
  EXPECT_EQ(testbed::readsBy(server.pid(), "weft-shared"), 0);
}

TEST_F(Launch, AStuckRedisReportsWhereItIsWhenItIsAborted) {
  ChildProcess server(hosted(redis() + CommandLine{"--busy-reply-threshold", "1000000"}));
  ASSERT_TRUE(worksHosted(*arbiter, server.pid()));
  const ChildProcess script(
      client({"eval", "redis.log(redis.LOG_WARNING, 'now stuck') while true do end", "0"}));
  ASSERT_TRUE(
      eventually([&] { return static_cast<bool>(contains(server.output(), "now stuck")); }));
  EXPECT_EQ(server.stop(SIGABRT, kHangTimeout), 128 + SIGABRT);
  EXPECT_TRUE(contains(server.output(), "evalGenericCommand"));
  EXPECT_TRUE(contains(server.output(), "BUG REPORT END"));
}

TEST_F(Launch, HaproxyDescribesEachOfItsThreads) {
  const int port = testbed::findFreePort();
  std::ofstream(directory.file("config"))
      << "global\n nbthread 2\n maxconn 50\n stats socket ipv4@127.0.0.1:" << port
      << " level admin\n";
  const ChildProcess server(hosted({"haproxy", "-db", "-f", directory.file("config")}));
  ASSERT_TRUE(isHosted(*arbiter, server.pid()));
  for (int round = 0; round < 5; ++round) {
    const auto socket = testbed::connectToLoopback(port);
    const std::string request = "show threads\n";
    ASSERT_EQ(::send(socket.get(), request.data(), request.size(), 0), std::ssize(request));
    std::string reply(1 << 16, '\0');
    reply.resize(
        std::max<ssize_t>(::recv(socket.get(), reply.data(), reply.size(), MSG_WAITALL), 0));
    EXPECT_TRUE(contains(reply, "Thread 1 ") && contains(reply, "Thread 2 ")) << reply;
  }
}

}  // namespace
}  // namespace weft::test
