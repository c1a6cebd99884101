// The library for containers, with other C libraries than this machine's and without `weft run`.
// tests/guest/use-containers has the engines.

#include <sys/syscall.h>

#include <filesystem>
#include <fstream>

#include "container_library.h"
#include "redis_family.h"
#include "testbed/processes.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using support::ChildProcess;

// The tests OldGlibc.* install these.
const std::string kFetched = WEFT_BIN_DIR "/../servers/";

std::string sysrootOf(const std::string& glibc) {
  return kFetched + "glibc-" + glibc + "/x86_64-conda-linux-gnu/sysroot";
}

class Container : public WithArbiter {
 protected:
  CommandLine launcher(const CommandLine& variables = {}) const {
    return asInContainer(arbiter->socket(), variables);
  }

  // Expects correct replies to a load, for which one of Weft's threads makes the system calls.
  void expectToServeOnACore(Redis& server, pid_t pid) {
    ASSERT_TRUE(isHosted(*arbiter, pid)) << server.process().errors();
    EXPECT_TRUE(eventually([&] { return arbiter->coresOf(pid).size() == 1; }));
    LoadGenerator load(server.port(), kRedisMix);
    load.preload();
    load.start(kLightLoad);
    EXPECT_TRUE(eventually([&] { return testbed::readsBy(pid, "weft-") > 1000; }));
    expectMoreRepliesAndStop(load);
  }

  static testing::AssertionResult comesToPrint(ChildProcess& process, const std::string& part) {
    eventually([&] { return static_cast<bool>(contains(process.errors(), part)); });
    return contains(process.errors(), part);
  }

  static CommandLine killingFor(const std::vector<long>& calls) {
    CommandLine command{WEFT_BIN_DIR "/awkward_program", "forbid"};
    for (const long call : calls) command.push_back(std::to_string(call));
    return command + CommandLine{"--"};
  }

  const testbed::TemporaryDirectory directory;
};

TEST_F(Container, AServerMayBeTheFirstProcess) {
  // The filter has the library start a child, which must not be left to a server without wait().
  Redis server({.launcher = CommandLine{"unshare", "--pid", "--kill-child"} +
                            killingFor({SYS_io_uring_setup, SYS_sched_setattr}) +
                            launcher({"WEFT_MIN_CORES=1", "WEFT_MODE=", "WEFT_PRIORITY="})});
  const pid_t pid = testbed::childrenOf(server.pid()).at(0);
  expectToServeOnACore(server, pid);
  EXPECT_EQ(statusOf(*arbiter, pid).settings.value().mode, arbiter::Mode::kAuto);
  EXPECT_EQ(runProgram({"pgrep", "--parent", std::to_string(pid)}).output, "");

  // The kernel drops a signal for which the first process has no handler.
  ::kill(pid, SIGUSR2);
  ::kill(pid, SIGXFSZ);
  EXPECT_EQ(ask(server, {"ping"}), "PONG");
  ::kill(pid, SIGTERM);
  EXPECT_EQ(server.process().wait(kHangTimeout), 0);
  EXPECT_EQ(server.process().errors(), "");
}

TEST_F(Container, AServerRunsUnhostedUnderAFilterThatWouldKillTheRuntime) {
  Redis server({.launcher = killingFor({SYS_timerfd_create}) + launcher()});
  EXPECT_EQ(ask(server, {"ping"}), "PONG");
  EXPECT_TRUE(contains(server.process().errors(), "timerfd_create; allow that in the container"));
  EXPECT_EQ(std::ranges::count(server.process().errors(), '\n'), 1);
}

TEST_F(Container, AServerWaitsForTheSocketBesideTheLibrary) {
  fs::copy(kContainerFolder, directory.path());
  Redis server({.launcher = {"env", "LD_PRELOAD=" + directory.file("libweft-preload.so"),
                             "WEFT_MIN_CORES=1"}});
  EXPECT_TRUE(comesToPrint(server.process(), "no arbiter answers at " + directory.path()));
  EXPECT_EQ(ask(server, {"ping"}), "PONG");
  EXPECT_EQ(testbed::readsBy(server.pid(), "weft-shared"), 0);
  fs::create_symlink(arbiter->socket(), directory.file("arbiter.sock"));
  expectToServeOnACore(server, server.pid());
}

TEST_F(Container, OnlyAServerHearsOfAWrongVariable) {
  const CommandLine wrong = launcher({"WEFT_PRIORITY=high"});
  Redis server({.launcher = wrong + CommandLine{"sh", "-c", R"(env true; exec "$0" "$@")"}});
  EXPECT_TRUE(becomes(*arbiter, server.pid(), State::kUnhosted));
  EXPECT_TRUE(contains(statusOf(*arbiter, server.pid()).stateReason, "WEFT_PRIORITY"));
  EXPECT_EQ(ask(server, {"ping"}), "PONG");
  EXPECT_TRUE(contains(server.process().errors(), "WEFT_PRIORITY"));
  EXPECT_EQ(std::ranges::count(server.process().errors(), '\n'), 1);
}

TEST_F(Container, AProbeThatWaitsInEpollIsLeftAlone) {
  const Finished probe =
      runProgram(launcher({"WEFT_MIN_CORES=1"}) +
                 CommandLine{"python3", "-c",
                             "import os, select; select.epoll().poll(0.01); "
                             "print(len(os.listdir('/proc/self/task')), 'WEFT_RUN_GROUP' in "
                             "os.environ)"});
  EXPECT_EQ(probe.output, "1 True\n");
  EXPECT_EQ(probe.errors, "");
}

TEST_F(Container, AServerThatWaitsInAnotherWayIsListedWithTheReason) {
  const ChildProcess server(
      launcher() + CommandLine{"python3", "-c",
                               "import socket; socket.create_server(('127.0.0.1', 0)).accept()"});
  EXPECT_TRUE(becomes(*arbiter, server.pid(), State::kUnhosted));
  EXPECT_TRUE(contains(statusOf(*arbiter, server.pid()).stateReason, "epoll_wait"));
}

TEST_F(Container, AProgramThatStartsWhileACoreIsEmptiedIsToldAllCpus) {
  const auto count = [&](const CommandLine& before) {
    return std::stoul(runProgram(before + CommandLine{"nproc"}).output);
  };
  const CommandLine pinned = {"taskset", "-c", std::to_string(allCpus.back())};
  EXPECT_EQ(count(pinned + launcher()), 1);

  const Redis holder({.launcher = launcher({"WEFT_MIN_CORES=1", "WEFT_MODE=dedicated"})});
  const CommandLine inScope = arbiter->command("batch") + CommandLine{"--"};
  ASSERT_TRUE(eventually([&] { return count(inScope) < allCpus.size(); }));
  EXPECT_EQ(count(inScope + launcher()), allCpus.size());
}

TEST_F(Container, WeftRunTakesThePlaceOfTheLibraryForContainers) {
  const Finished run = runProgram(launcher() + arbiter->command("run") +
                                  CommandLine{"--", "cat", "/proc/self/maps"});
  EXPECT_TRUE(contains(run.output, "libweft-host.so"));
  EXPECT_FALSE(contains(run.output, "libweft-container.so"));
}

TEST_F(Container, AServerWithMuslRunsUnhostedAndSaysSo) {
  WEFT_REQUIRE(testbed::isInstalled("musl-gcc"), "install musl-tools");
  std::ofstream(directory.file("server.c")) << R"(
      #include <errno.h>
      #include <sys/socket.h>
      int main(int count, char** words) {
        const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
        const struct sockaddr anyName = {AF_UNIX};
        if (bind(fd, &anyName, sizeof anyName.sa_family) != 0 || count == 1) return 0;
        return listen(fd, 1) + listen(fd, 2) + (listen(-1, 1) == -1 && errno == EBADF ? 7 : 1);
      })";
  const std::string program = directory.file("server");
  ASSERT_EQ(runProgram({"musl-gcc", "-o", program, directory.file("server.c")}).status, 0);
  EXPECT_TRUE(failedWith(runProgram(launcher() + CommandLine{program, "listen"}), 7, "not glibc"));
  const Finished probe = runProgram(launcher() + CommandLine{program});
  EXPECT_EQ(probe.status, 0);
  EXPECT_EQ(probe.errors, "");
}

class OldGlibc : public Container {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(fs::exists(sysrootOf("2.28")) && fs::exists(sysrootOf("2.17")),
                 "needs conda-forge's old C libraries for x86-64; scripts/test installs them");
    Container::SetUp();
  }

  // Makes a root folder with no other libraries than these, and with Weft's at /weft. Returns what
  // to put in front of a command in it.
  CommandLine makeImage(const std::string& glibc, const std::vector<std::string>& libraries) {
    fs::create_directory(directory.file("lib64"));
    for (const std::string& library : libraries) {
      fs::copy(sysrootOf(glibc) + "/lib64/" + library, directory.file("lib64"));
    }
    fs::copy(kContainerFolder, directory.file("weft"));
    return {"python3", "-c",
            "import os, sys; os.chroot(sys.argv[1]); "
            "os.execve(sys.argv[2], sys.argv[2:], {'LD_PRELOAD': '/weft/libweft-preload.so'})",
            directory.path()};
  }

  // Redis under that C library's loader. Before 2.34 dlsym() allocates, and jemalloc calls wrapped
  // functions while it sets itself up.
  Redis::Options redisOn(const std::string& glibc) const {
    const std::string libraries = sysrootOf(glibc) + "/lib64";
    const std::string preloads =
        kContainerFolder + "/libweft-preload.so:" + kFetched + "glibc-2.17/lib/libjemalloc.so.2";
    return {
        .launcher = launcher({"WEFT_MIN_CORES=1", "LD_PRELOAD=" + preloads}) +
                    CommandLine{libraries + "/ld-linux-x86-64.so.2", "--library-path", libraries},
        .program = kRedis8.program};
  }
};

TEST_F(OldGlibc, RedisIsHostedOnTheOldestThatIsSupported) {
  Redis server(redisOn("2.28"));
  expectToServeOnACore(server, server.pid());
  const auto maps = support::readFile("/proc/" + std::to_string(server.pid()) + "/maps").value();
  EXPECT_TRUE(contains(maps, "libc-2.28.so") && contains(maps, "libjemalloc"));
  EXPECT_TRUE(comesToSay(server, {"bgsave"}, "started"));
  EXPECT_TRUE(comesToSay(server, {"info"}, "rdb_bgsave_in_progress:0"));
  EXPECT_TRUE(steer(*arbiter, "set", server.pid(), {"--mode=dedicated"}));
  expectToServeOnACore(server, server.pid());
  EXPECT_EQ(server.process().stop(SIGTERM, kHangTimeout), 0);
  EXPECT_EQ(server.process().errors(), "");
}

TEST_F(OldGlibc, RedisRunsUnhostedOnAnOlderOneAndSaysSo) {
  Redis server(redisOn("2.17"));
  EXPECT_EQ(ask(server, {"ping"}), "PONG");
  EXPECT_TRUE(contains(server.process().errors(), "its glibc is older than 2.28"));
}

TEST_F(OldGlibc, AProgramStartsInAnImageThatHasOnlyLibc) {
  const CommandLine inImage = makeImage("2.28", {"ld-linux-x86-64.so.2", "libc.so.6"});
  fs::copy(sysrootOf("2.28") + "/usr/bin/getconf", directory.path());
  const Finished run = runProgram(inImage + CommandLine{"/getconf", "GNU_LIBC_VERSION"});
  EXPECT_EQ(run.output, "glibc 2.28\n");
  EXPECT_EQ(run.errors, "");
}

}  // namespace
}  // namespace weft::test
