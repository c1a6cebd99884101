// weft status, top, metrics and doctor, against a running arbiter.
#include <pty.h>
#include <sys/socket.h>

#include <filesystem>
#include <fstream>

#include "rig.h"
#include "run_program.h"
#include "support/files.h"
#include "testbed/loopback.h"
#include "testbed/memcached.h"
#include "weft/weft.h"

namespace weft::arbiter {
namespace {

using support::FileDescriptor;
using test::kWeft;
using test::runProgram;

const std::string kPromtool = WEFT_BIN_DIR "/../promtool/promtool";

// A program on a terminal of its own.
class OnTerminal {
 public:
  explicit OnTerminal(const CommandLine& command, const std::string& type = "xterm") {
    int outer = -1;
    int inner = -1;
    const winsize size{.ws_row = 24, .ws_col = 100};
    EXPECT_EQ(::openpty(&outer, &inner, nullptr, nullptr, &size), 0);
    outer_.reset(outer);
    inner_.reset(inner);
    ::fcntl(outer, F_SETFL, O_NONBLOCK);
    // The child leads a process group, so setsid forks to give it a session.
    const auto attach = [inner] { ::dup2(inner, 0), ::dup2(inner, 1), ::dup2(inner, 2); };
    process.emplace(CommandLine{"setsid", "--ctty", "--wait"} + command,
                    ChildProcess::Options{
                        .environment = {"TERM=" + type}, .capture = false, .beforeExec = attach});
    ::fcntl(outer, F_SETFD, FD_CLOEXEC);
  }
  ~OnTerminal() { type("\003"); }

  // Waits for `part` in what the program has written since the last such wait.
  testing::AssertionResult shows(const std::string& part) {
    std::string& text = unread_;
    eventually([&] {
      char bytes[4096];
      const ssize_t length = ::read(outer_.get(), bytes, sizeof bytes);
      if (length > 0) text.append(bytes, length);
      return mentions(text, part);
    });
    auto result = mentions(text, part);
    if (result) text.erase(0, text.find(part) + part.size());
    return result;
  }

  void type(const std::string& keys) const {
    EXPECT_EQ(::write(outer_.get(), keys.data(), keys.size()), std::ssize(keys));
  }
  void resize(unsigned short rows, unsigned short columns) const {
    const winsize size{.ws_row = rows, .ws_col = columns};
    ::ioctl(outer_.get(), TIOCSWINSZ, &size);
  }
  bool echoesLines() const {
    termios modes{};
    ::tcgetattr(inner_.get(), &modes);
    return (modes.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON);
  }

  std::optional<ChildProcess> process;

 private:
  FileDescriptor outer_;
  FileDescriptor inner_;
  std::string unread_;
};

// Eight user threads that are always ready to run.
class Crowd {
 public:
  Crowd() {
    for (ThreadId& thread : threads_) {
      thread = createThread([this] {
        while (!leaving_) yield();
      });
    }
  }
  ~Crowd() {
    leaving_ = true;
    for (const ThreadId thread : threads_) join(thread);
  }

 private:
  std::atomic<bool> leaving_ = false;
  std::array<ThreadId, 8> threads_;
};

class Watching : public ScopeTest {
 protected:
  CommandLine weft(const std::string& command) const {
    return {kWeft, command, "--socket=" + socket};
  }

  // From a copy, because that user may be unable to enter the build folder.
  CommandLine weftAsUser(const std::string& command) const {
    const std::string id = std::to_string(kUser);
    std::filesystem::copy(kWeft, directory.file("weft"),
                          std::filesystem::copy_options::skip_existing);
    return {"setpriv",           "--reuid=" + id,        "--regid=" + id,
            "--clear-groups",    directory.file("weft"), command,
            "--socket=" + socket};
  }

  void startExporter(const CommandLine& command) {
    const std::string prefix = "http://127.0.0.1:";
    exporter.emplace(command + CommandLine{"--address=127.0.0.1:0"});
    ASSERT_TRUE(eventually([&] { return mentions(exporter->errors(), "/metrics"); }))
        << exporter->errors();
    port = std::stoi(exporter->errors().substr(exporter->errors().find(prefix) + prefix.size()));
  }

  std::string request(const std::string& text) const {
    const FileDescriptor connection = testbed::connectToLoopback(port);
    ::send(connection.get(), text.data(), text.size(), MSG_NOSIGNAL);
    std::string reply;
    char bytes[4096];
    for (ssize_t length = 0; (length = ::read(connection.get(), bytes, sizeof bytes)) > 0;) {
      reply.append(bytes, length);
    }
    return reply;
  }

  // Scrapes until `part` is among the metrics, which it leaves in `metrics`.
  testing::AssertionResult serves(const std::string& part) {
    eventually([&] {
      metrics = request("GET /metrics HTTP/1.0\r\n\r\n");
      metrics.erase(0, metrics.find("\r\n\r\n") + 4);
      return mentions(metrics, part);
    });
    return mentions(metrics, part);
  }

  void expectPromtoolToAccept() const {
    std::ofstream(directory.file("metrics")) << metrics;
    const auto check = runProgram(
        {"sh", "-c", R"(exec "$0" check metrics <"$1")", kPromtool, directory.file("metrics")});
    EXPECT_EQ(check.status, 0) << check.errors << metrics;
  }

  std::optional<ChildProcess> exporter;
  int port = 0;
  std::string metrics;
};

TEST_F(Watching, StatusSaysWhyARequestIsUnmet) {
  Child low(*this);
  Child high(*this);
  low->ignoresRelease = true;
  low.ask(1, 5);
  ASSERT_TRUE(low.getsOnly(core));
  high.ask(2, 2);
  ASSERT_TRUE(high.getsOnly(core));
  low->ignoresRelease = false;
  std::string text;
  EXPECT_TRUE(eventually([&] {
    text = runProgram(weft("status")).output;
    return mentions(
        text, "A (arbiter_probe) has no cores: applications of a better priority hold the cores; ");
  })) << text;
  EXPECT_TRUE(mentions(text, "B (arbiter_probe) holds 1 of 2 cores: there are no more cores"));
  EXPECT_TRUE(mentions(
      text, "arbiter_probe  no-cores     5       1      1      0      -     -       1  -\n"));
}

TEST_F(Watching, TheRuntimeReportsItsLoadAndADemandBeyondWhatItMayAskFor) {
  const Runtime runtime({.socket = socket});
  std::optional<Crowd> crowd(std::in_place);
  AppStatus app;
  const auto comesTo = [&](auto condition) {
    return eventually([&] {
      std::this_thread::sleep_for(20ms);
      app = status().apps.at(0);
      return app.load && condition();
    });
  };
  EXPECT_TRUE(comesTo([&] {
    return app.load->utilization > 0.9 && app.load->loadFactor > 4 && app.demandCores > 1 &&
           app.requestedCores == 1 && app.shortfall == Shortfall::kNoCores;
  })) << runProgram(weft("status")).output;
  crowd.reset();
  const auto atRest = [&] {
    return app.load->utilization < 0.1 && app.demandCores == 0 && app.cpus.empty();
  };
  EXPECT_TRUE(comesTo(atRest)) << runProgram(weft("status")).output;

  // It sleeps on, and the next arbiter still learns its total.
  const auto busy = app.load.value_or(AppLoad{}).busyNanoseconds;
  EXPECT_GT(busy, 500'000'000u);
  stop();
  start();
  ASSERT_TRUE(eventually([&] { return !status().apps.empty(); }));
  EXPECT_TRUE(comesTo([&] { return app.load->busyNanoseconds >= busy; }));
}

TEST_F(Watching, AnApplicationOfFixedSizeStillShowsItsDemand) {
  const Runtime runtime({.socket = socket, .minCores = 1, .maxCores = 1});
  const Crowd crowd;
  EXPECT_TRUE(eventually([&] { return status().apps.at(0).demandCores > 1; }));
}

TEST_F(Watching, TopFollowsAResizeAndOutlivesTheArbiter) {
  OnTerminal top(weft("top") + CommandLine{"--interval=0.1"});
  EXPECT_TRUE(top.shows("No applications."));
  stop();
  EXPECT_TRUE(top.shows("Waiting"));
  start();
  EXPECT_TRUE(top.shows("Socket 0"));
  top.resize(4, 60);
  EXPECT_TRUE(top.shows("arrows scroll: 1-3 of"));
  top.type("\033OF");
  EXPECT_TRUE(top.shows("# reserved"));
}

TEST_F(Watching, TopLeavesTheTerminalAsItWas) {
  const std::string leaveAlternateScreen = "\033[?1049l";
  for (const std::string key : {"q", "\003"}) {
    OnTerminal top(weft("top") + CommandLine{"--interval=3600"});
    EXPECT_TRUE(top.shows("q quits"));
    EXPECT_FALSE(top.echoesLines());
    top.type(key);
    EXPECT_TRUE(top.shows(leaveAlternateScreen));
    EXPECT_EQ(top.process->wait(20s).value() == 0, key == "q");
    EXPECT_TRUE(top.echoesLines());
  }
}

TEST_F(Watching, TopPrintsPlainTextWhereItCannotDraw) {
  const auto twice = weft("top") + CommandLine{"--interval=0.1", "--count=2"};
  const auto piped = runProgram(twice);
  EXPECT_EQ(piped.status, 0);
  EXPECT_TRUE(mentions(piped.output, "unmanaged\n\n--- "));
  EXPECT_FALSE(mentions(piped.output, "\033"));
  for (const auto* type : {"dumb", "no-such-terminal"}) {
    OnTerminal top(weft("top"), type);
    EXPECT_TRUE(top.shows("--- ") && top.shows("No applications.\r\n")) << type;
    EXPECT_TRUE(top.echoesLines());
  }
  arbiter->signal(SIGSTOP);
  const auto hung = runProgram(weft("top") + CommandLine{"--count=1"});
  arbiter->signal(SIGCONT);
  EXPECT_EQ(hung.status, 1);
  EXPECT_TRUE(mentions(hung.output, "does not answer"));
}

TEST_F(Watching, MetricsPassPromtoolWithAHostileNameAndWithoutAnArbiter) {
  WEFT_REQUIRE(std::filesystem::exists(kPromtool), "tests/cli/fetch-promtool has not run");
  reload("[users.nobody]");
  ASSERT_NO_FATAL_FAILURE(startExporter(weft("metrics")));
  {
    const std::string link = directory.file("a\"} 1\n\\\xff");
    std::filesystem::create_symlink(program("arbiter_probe"), link);
    Probe probe({});
    const ChildProcess process({link, probe.command()[1], socket});
    probe.ask(3);
    ASSERT_TRUE(probe.getsOnly(core));
    const std::string labels =
        R"({name="a\"} 1\\x0a\\\\\\xff",pid=")" + std::to_string(process.pid()) + R"(",uid="0")";
    EXPECT_TRUE(serves("\nweft_app_granted_cores" + labels + "} 1\n"));
    EXPECT_TRUE(mentions(metrics, "\nweft_app_demand_cores" + labels + "} 3\n"));
    EXPECT_TRUE(mentions(metrics, "\nweft_app_unmet_cores" + labels + ",reason=\"no_cores\"} 2\n"));
    EXPECT_TRUE(
        mentions(metrics, "\nweft_app_protection" + labels + ",mode=\"dedicated\",protection=\""));
    EXPECT_TRUE(mentions(metrics, "\nweft_cpus{state=\"dedicated\"} 1\n"));
    EXPECT_FALSE(mentions(metrics, "weft_app_load_factor")) << "it reports no load";

    const Runtime runtime({.socket = socket});
    EXPECT_TRUE(serves("\nweft_app_busy_seconds_total{"));
    expectPromtoolToAccept();
  }
  stop();
  EXPECT_TRUE(serves("\nweft_arbiter_up 0\n"));
  EXPECT_FALSE(mentions(metrics, "weft_app_"));
  expectPromtoolToAccept();
  start();
  EXPECT_TRUE(serves("\nweft_arbiter_up 1\n"));
  EXPECT_EQ(exporter->stop(), 0);
}

TEST_F(Watching, MetricsShowWhatAHostedServerHasCounted) {
  WEFT_REQUIRE(std::filesystem::exists(kPromtool), "tests/cli/fetch-promtool has not run");
  reload("[users.nobody]");
  ASSERT_NO_FATAL_FAILURE(startExporter(weft("metrics")));
  const testbed::Memcached server({.launcher = weft("run") + CommandLine{"--min_cores=1"}});
  EXPECT_TRUE(serves(",state=\"hosted\"} 1\n"));
  const auto valueOf = [&](const std::string& name) {
    const auto line = metrics.find("\n" + name);
    return line != std::string::npos ? std::stod(metrics.substr(metrics.find(' ', line))) : 0;
  };
  EXPECT_TRUE(eventually([&] {
    return server.ask("mn") == "MN\r\n" && serves("weft_arbiter_up 1") &&
           valueOf("weft_unit_ready_delay_seconds_count") > 0 &&
           valueOf("weft_unit_waited_seconds_total") > 0 &&
           valueOf("weft_left_to_batch_core_seconds_total") > 0;
  })) << metrics;
  expectPromtoolToAccept();

  EXPECT_EQ(runProgram(weft("off") + CommandLine{std::to_string(server.pid())}).status, 0);
  EXPECT_TRUE(serves(",state=\"unhosted\"} 1\n"));
  EXPECT_GT(valueOf("weft_unit_ready_delay_seconds_count"), 0);
}

TEST_F(Watching, MetricsAreNeverServedAsRoot) {
  const auto anyPort = CommandLine{"--address=127.0.0.1:0"};
  EXPECT_TRUE(test::failedWith(runProgram(weft("metrics") + anyPort + CommandLine{"--user=root"}),
                               1, "never served as root"));
  EXPECT_TRUE(
      test::failedWith(runProgram(weft("metrics") + anyPort + CommandLine{"--user=no-such"}), 1,
                       "no user 'no-such'"));
  ASSERT_NO_FATAL_FAILURE(startExporter(weft("metrics")));
  const auto process =
      support::readFile("/proc/" + std::to_string(exporter->pid()) + "/status").value();
  EXPECT_TRUE(mentions(process, "Uid:\t65534\t65534\t65534\t65534\n"));
  EXPECT_TRUE(mentions(process, "CapPrm:\t0000000000000000\n"));
}

TEST_F(Watching, MetricsSayWhyTheArbiterIsOutOfReachAndServeNothingElse) {
  ASSERT_NO_FATAL_FAILURE(startExporter(weftAsUser("metrics")));
  EXPECT_TRUE(serves("\nweft_arbiter_up 0\n"));
  EXPECT_TRUE(mentions(exporter->errors(), "join the group weft"));
  EXPECT_TRUE(mentions(request("GET /etc/passwd HTTP/1.0\r\n\r\n"), " 404 "));
  EXPECT_TRUE(mentions(request("nonsense\r\n\r\n"), " 400 "));
  const auto second =
      runProgram(weft("metrics") + CommandLine{"--address=127.0.0.1:" + std::to_string(port)});
  EXPECT_TRUE(test::failedWith(second, 1, "cannot listen on 127.0.0.1:"));
  reload("[users." + std::to_string(kUser) + "]");
  EXPECT_TRUE(serves("\nweft_arbiter_up 1\n"));
}

TEST_F(Watching, DoctorExaminesThisMachineWithAndWithoutRoot) {
  // The machine may have faults of its own.
  const auto expectStatusToMatch = [](const test::Finished& run) {
    const int warned = mentions(run.output, "WARN  ") ? 3 : 0;
    EXPECT_EQ(run.status, mentions(run.output, "FAIL  ") ? 1 : warned) << run.output;
    return run.output;
  };
  const auto asRoot = expectStatusToMatch(runProgram(weft("doctor")));
  EXPECT_TRUE(mentions(asRoot, "ok    arbiter: governs scope " + scope));
  EXPECT_TRUE(mentions(asRoot, "ok    cpus: "));
  EXPECT_TRUE(
      mentions(expectStatusToMatch(runProgram(weftAsUser("doctor"))), "FAIL  permissions: "));
  const std::string version = "v" + std::to_string(status().cgroupVersion);
  stop();
  const auto alone = expectStatusToMatch(runProgram(weft("doctor")));
  EXPECT_TRUE(mentions(alone, "ok    cgroups: cpusets are on " + version));
  EXPECT_TRUE(mentions(alone, "FAIL  arbiter: no arbiter answers at " + socket));
  start();
}

}  // namespace
}  // namespace weft::arbiter
