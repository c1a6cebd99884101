// Runs the server in server/ hosted and stock, and requires that both runs observe the same.
#include <sys/socket.h>

#include <fstream>
#include <sstream>

#include "cli/run_program.h"
#include "e2e/container_library.h"
#include "e2e/io_uring_checks.h"
#include "e2e/with_arbiter.h"
#include "testbed/memcached.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

const std::string kServer = WEFT_BIN_DIR "/differential_server";

std::string settingOf(const char* variable, const std::string& otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : otherwise;
}

std::vector<std::string> linesOf(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

// A scene's first line is the only one that is not indented.
std::vector<std::string> scenesIn(const std::string& record) {
  std::vector<std::string> scenes;
  for (const std::string& line : linesOf(record)) {
    if (scenes.empty() || !line.starts_with(' ')) scenes.emplace_back();
    scenes.back() += line + "\n";
  }
  return scenes;
}

void expectSame(const Finished& stock, const Finished& hosted) {
  ASSERT_FALSE(contains(stock.output, "STUCK") || contains(stock.output, "FAILED"))
      << "the scene itself is at fault:\n"
      << scenesIn(stock.output).back();
  EXPECT_EQ(hosted.status, stock.status) << hosted.errors;
  const auto expected = scenesIn(stock.output);
  const auto observed = scenesIn(hosted.output);
  EXPECT_FALSE(expected.empty()) << stock.errors;
  EXPECT_EQ(observed.size(), expected.size());
  int differences = 0;
  for (std::size_t index = 0; index < std::min(expected.size(), observed.size()); ++index) {
    if (observed[index] == expected[index]) continue;
    ADD_FAILURE() << "stock:\n" << expected[index] << "hosted:\n" << observed[index];
    if (++differences == 10) break;
  }
}

class Differential : public WithArbiter {
 protected:
  CommandLine hostedServer(const CommandLine& flags) const {
    if (isInContainer) {
      return asInContainer(arbiter->socket(), flags) + CommandLine{kServer, "--hosted"};
    }
    return launcher + arbiter->command("run") + flags + CommandLine{"--", kServer, "--hosted"} +
           hostedFlags;
  }

  bool holdsCore(pid_t pid) const { return !arbiter->coresOf(pid).empty(); }

  // Plays every scene. The hosted server goes on with further rounds until `disturb` has been
  // called a few times with its pid, and is disturbed for as long as it runs.
  void compare(int seedOffset, const CommandLine& flags,
               const std::function<void(pid_t)>& disturb) {
    const CommandLine script = {"--seed=" + std::to_string(seed + seedOffset),
                                "--scenes=" + settingOf("WEFT_DIFFERENTIAL_SCENES", subject)};
    SCOPED_TRACE(script[0]);
    const std::string enough = directory.file("enough");
    server.emplace(
        hostedServer(flags) + script +
        CommandLine{"--rounds=" + settingOf("WEFT_DIFFERENTIAL_ROUNDS", "1"), "--until=" + enough});
    whileItRuns([&] { return contains(server->errors(), "every worker has been on a core"); });
    for (int cycles = 0; isRunning(); ++cycles) {
      if (cycles == 3 || HasFailure()) std::ofstream{enough};
      disturb(server->pid());
    }
    const Finished hosted{server->pid(), server->wait(0ms).value_or(-1), server->output(),
                          server->errors()};
    EXPECT_TRUE(contains(hosted.errors, "every worker has been on a core"));
    EXPECT_EQ(hosted.status, 0);

    // A server that has died has not said how many rounds it began.
    const auto scenes = scenesIn(hosted.output).size();
    const auto perRound =
        linesOf(runProgram(CommandLine{kServer, "--list"} + script).output).size();
    ASSERT_GT(perRound, 0);
    const auto rounds = std::max<std::size_t>(1, (scenes + perRound - 1) / perRound);
    expectSame(runProgram(CommandLine{kServer, "--rounds=" + std::to_string(rounds)} + script),
               hosted);
  }

  bool isRunning() { return !server->wait(0ms); }

  // Waits for a condition that must come about unless the server ends first.
  template <typename Condition>
  void whileItRuns(Condition condition) {
    EXPECT_TRUE(eventually([&] { return !isRunning() || condition(); })) << server->errors();
  }

  // A rival of better priority takes every core from the server, and gives them back.
  void takeCoresAway(pid_t pid) {
    whileItRuns([&] { return holdsCore(pid); });
    std::this_thread::sleep_for(30ms);
    const std::string all = std::to_string(allCpus.size() - 1);
    const testbed::Memcached rival(
        {.launcher = arbiter->command("run") +
                     CommandLine{"--priority=0", "--min_cores=" + all, "--mode=dedicated", "--"},
         .arguments = {"-t1"}});
    whileItRuns([&] { return holdsCore(rival.pid()) && !holdsCore(pid); });
  }

  // Runs `weft COMMAND PID FLAGS`, which may fail only if the server ends meanwhile.
  void order(const std::string& command, pid_t pid, const CommandLine& flags = {}) {
    const Finished run =
        runProgram(arbiter->command(command) + CommandLine{std::to_string(pid)} + flags);
    if (run.status == 0) return;
    EXPECT_TRUE(mayEnd() && eventually([&] { return !isRunning(); })) << run.errors;
  }

  bool mayEnd() const { return std::filesystem::exists(directory.file("enough")); }

  // What comes before `weft run`, and the flags that only the hosted server gets.
  CommandLine launcher;
  CommandLine hostedFlags;
  // The library for containers takes the place of `weft run`, and variables that of its flags.
  bool isInContainer = false;
  // The start of the names of the scenes that compare() plays.
  std::string subject;
  const int seed = std::stoi(settingOf("WEFT_DIFFERENTIAL_SEED", "1"));
  const testbed::TemporaryDirectory directory;
  std::optional<support::ChildProcess> server;
};

TEST_F(Differential, LentCoresComeAndGo) {
  compare(0, {"--min_cores=1", "--priority=5"}, [&](pid_t pid) { takeCoresAway(pid); });
}

TEST_F(Differential, DedicatedCoresComeAndGo) {
  compare(1000, {"--min_cores=1", "--priority=5", "--mode=dedicated"},
          [&](pid_t pid) { takeCoresAway(pid); });
}

// That library has an unwinder of its own, which must work together with the server's.
TEST_F(Differential, ThreadsAreCancelledWithTheLibraryForContainers) {
  isInContainer = true;
  subject = "cancel/";
  compare(7000, {"WEFT_MIN_CORES=1", "WEFT_PRIORITY=5"}, [&](pid_t pid) { takeCoresAway(pid); });
}

TEST_F(Differential, ItIsSwitchedOffAndOnAndItsSettingsChange) {
  const std::array<CommandLine, 3> settings{{{"--mode=lend", "--min_cores=1"},
                                             {"--mode=auto", "--min_cores=0"},
                                             {"--mode=dedicated", "--min_cores=1"}}};
  std::size_t cycles = 0;
  compare(2000, {}, [&](pid_t pid) {
    std::this_thread::sleep_for(50ms);
    order("off", pid);
    order("on", pid);
    std::this_thread::sleep_for(50ms);
    order("set", pid, settings[cycles++ % settings.size()]);
  });
}

TEST_F(Differential, AProgramThatALauncherHasPinnedKnowsIt) {
  const CommandLine pinned = {"taskset", "-c", std::to_string(allCpus.back()), kServer,
                              "--describe"};
  const Finished stock = runProgram(pinned);
  EXPECT_TRUE(contains(stock.output, "CPUs: 1\n"));
  expectSame(stock, runProgram(arbiter->command("run") + CommandLine{"--"} + pinned));
}

TEST_F(Differential, TheProcessEndsInTheSameWays) {
  const auto endings = linesOf(runProgram({kServer, "--list", "--scenes=end/"}).output);
  ASSERT_FALSE(endings.empty());
  int endingSeed = seed;
  for (const std::string& ending : endings) {
    SCOPED_TRACE(ending);
    const CommandLine script = {"--scenes=" + ending, "--seed=" + std::to_string(endingSeed++)};
    support::ChildProcess stock(CommandLine{kServer} + script);
    const Finished hosted = runProgram(hostedServer({"--min_cores=1"}) + script);
    EXPECT_TRUE(contains(hosted.errors, "every worker has been on a core"));
    expectSame({stock.pid(), stock.wait(kHangTimeout).value_or(-1), stock.output(), stock.errors()},
               hosted);
  }
}

// The parameter says whether the held bytes may be sent through io_uring.
class DifferentialHolding : public Differential, public testing::WithParamInterface<bool> {
 protected:
  DifferentialHolding() {
    launcher = {"env", "WEFT_HOLD_WRITES=always"};
    if (!GetParam()) launcher.emplace_back("WEFT_IO_URING=0");
    hostedFlags = {"--holding"};
    subject = "held/";
  }

  void SetUp() override {
    WEFT_REQUIRE(!GetParam() || kernelOffersRings(), "needs the io_uring of Linux 6.1");
    Differential::SetUp();
  }

  // Runs a server that ends with bytes held, and adds what its peer got to its record.
  static Finished runAsPeerOf(const CommandLine& command, int domain) {
    const support::FileDescriptor peer(::socket(domain, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const timeval patience{.tv_sec = 20};
    ::setsockopt(peer.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    support::ChildProcess child(command, {.beforeExec = [&] { ::dup2(peer.get(), STDIN_FILENO); }});
    const int status = child.wait(kHangTimeout).value_or(-1);
    std::string bytes(1000, '\0');
    bytes.resize(std::max(0L, ::recv(peer.get(), bytes.data(), bytes.size(), MSG_WAITALL)));
    // The server's last words follow the few bytes with which it has made sure of holding.
    const std::string words = bytes.ends_with("last words") ? "yes" : "no";
    return {child.pid(), status, child.output() + "  the last words came: " + words + "\n",
            child.errors()};
  }
};

INSTANTIATE_TEST_SUITE_P(Sends, DifferentialHolding, testing::Bool(),
                         [](const auto& test) { return test.param ? "IoUring" : "PlainCalls"; });

TEST_P(DifferentialHolding, CoresComeAndGo) {
  const std::string mode = GetParam() ? "--mode=lend" : "--mode=dedicated";
  bool hadRing = false;
  compare(GetParam() ? 3000 : 4000, {"--min_cores=1", "--priority=5", mode}, [&](pid_t pid) {
    takeCoresAway(pid);
    hadRing = hadRing || hasRing(pid);
  });
  EXPECT_EQ(hadRing, GetParam());
}

TEST_P(DifferentialHolding, ItIsSwitchedOffAndOn) {
  compare(GetParam() ? 5000 : 6000, {}, [&](pid_t pid) {
    std::this_thread::sleep_for(50ms);
    order("off", pid);
    order("on", pid);
  });
}

TEST_P(DifferentialHolding, TheProcessEndsWithBytesHeld) {
  const auto endings = linesOf(runProgram({kServer, "--list", "--scenes=held-end/"}).output);
  ASSERT_FALSE(endings.empty());
  // Between them, the two tests play each ending on both kinds of socket.
  int endingSeed = seed + (GetParam() ? 1 : 0);
  for (const std::string& ending : endings) {
    SCOPED_TRACE(ending);
    const int domain = ++endingSeed % 2 == 0 ? AF_INET : AF_UNIX;
    const CommandLine script = {"--scenes=" + ending, "--seed=" + std::to_string(endingSeed)};
    const Finished stock = runAsPeerOf(CommandLine{kServer} + script, domain);
    EXPECT_TRUE(contains(stock.output, "the last words came: yes"));
    expectSame(stock, runAsPeerOf(hostedServer({"--min_cores=1"}) + script, domain));
  }
}

}  // namespace
}  // namespace weft::test
