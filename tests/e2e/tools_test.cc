// The demo and the benchmark, and the errors that take root or an arbiter to provoke.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <iterator>
#include <sstream>

#include "cli/run_program.h"
#include "testbed/batch_job.h"
#include "testbed/needs.h"
#include "testbed/rotation.h"
#include "testbed/temporary_directory.h"
#include "with_arbiter.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

// The numbers that follow `label` on its line of a table.
std::vector<double> row(const std::string& text, const std::string& label) {
  auto start = text.find("\n" + label);
  if (start == std::string::npos) start = text.find(" " + label + "  ");
  if (start == std::string::npos) return {};
  start += label.size() + 1;
  auto line = text.substr(start, text.find('\n', start) - start);
  std::erase_if(line, [](unsigned char c) { return c == ',' || std::isalpha(c) != 0; });
  std::istringstream cells(line);
  return {std::istream_iterator<double>(cells), {}};
}

// Whether the job finishes no product in a tenth of a second.
bool standsStill(const testbed::BatchJob& job) {
  const auto before = job.products();
  support::sleepFor(std::chrono::milliseconds(100));
  return job.products() == before;
}

class Tools : public WithCpusets {
 protected:
  // Every process that the program under test starts inherits this.
  std::string marker() const { return "TMPDIR=" + scratch.path(); }

  // The files, processes and cgroups that the program with this `pid` has made.
  std::vector<std::string> traces(pid_t pid) const {
    std::vector<std::string> found;
    for (const auto& file : fs::directory_iterator(scratch.path())) found.push_back(file.path());
    for (const auto& process : fs::directory_iterator("/proc")) {
      const auto environment = support::readFile(process.path() / "environ").value_or("");
      if (environment.find(marker()) != std::string::npos) found.push_back(process.path());
    }
    // Other programs' cgroups may vanish during the walk.
    std::error_code error;
    for (fs::recursive_directory_iterator group(cpusetMount(), error), end; group != end;
         group.increment(error)) {
      const std::string name = group->path().filename();
      if (name.find("weft-" + std::to_string(pid) + "-") != std::string::npos)
        found.push_back(name);
    }
    return found;
  }

  void expectFullDemo(const Finished& demo) const {
    ASSERT_EQ(demo.status, 0) << demo.output << demo.errors;
    EXPECT_EQ(demo.errors, "");
    EXPECT_FALSE(contains(demo.output, "\033"));
    EXPECT_EQ(row(demo.output, "Wrong or missing"), (std::vector{0.0, 0.0, 0.0})) << demo.output;
    for (const auto* label : {"Correct replies", "p99 latency, µs", "Batch/s when idle"}) {
      const auto cells = row(demo.output, label);
      EXPECT_TRUE(cells.size() == 3 && std::ranges::min(cells) > 0) << label << demo.output;
    }
    EXPECT_GE(row(demo.output, "Most cores held").at(2), 1) << demo.output;
    EXPECT_EQ(traces(demo.pid), kNone);
  }

  const std::vector<std::string> kNone;
  const testbed::TemporaryDirectory scratch;
};

TEST_F(Tools, DemoComparesThreeSetupsAndLeavesNothingBehind) {
  const auto demo = runProgram({kWeft, "demo", "--quick"}, {marker()});
  expectFullDemo(demo);
  EXPECT_TRUE(contains(demo.output, "exclusive cores from an arbiter"));
}

TEST_F(Tools, DemoWithoutRootSaysThatTheCoresAreNotExclusive) {
  // The build folder may be closed to other users.
  const testbed::TemporaryDirectory prefix;
  for (const auto* file :
       {"bin/weft", "bin/weft-arbiter", "bin/weft-batch-job", "lib/weft/libweft-host.so"}) {
    const fs::path copy = prefix.file(file);
    fs::create_directories(copy.parent_path());
    fs::copy(fs::path(WEFT_BIN_DIR "/..") / file, copy);
  }
  ASSERT_EQ(runProgram({"chown", "-R", "nobody", prefix.path(), scratch.path()}).status, 0);
  const auto demo = runProgram({"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
                                prefix.file("bin/weft"), "demo", "--quick"},
                               {marker()});
  expectFullDemo(demo);
  EXPECT_TRUE(contains(demo.output, "not exclusive"));
}

TEST_F(Tools, DemoCleansUpWhenInterruptedAtAnyStage) {
  const char* const kSecondStep = "\n   2 ";
  const std::pair<const char*, int> stages[] = {{"Ctrl-C", SIGINT},
                                                {"from an arbiter", SIGHUP},
                                                {kSecondStep, SIGINT},
                                                {"Requests/s", SIGTERM}};
  for (const auto& stage : stages) {
    SCOPED_TRACE(stage.first);
    support::ChildProcess demo(
        {kWeft, "demo", "--quick"},
        {.environment = {marker()}, .beforeExec = [] { std::signal(SIGHUP, SIG_DFL); }});
    ASSERT_TRUE(eventually([&] { return contains(demo.output(), stage.first); }, kHangTimeout));
    if (stage.first == kSecondStep) {
      // The search can see what it is going to miss.
      const auto running = testing::PrintToString(traces(demo.pid()));
      EXPECT_TRUE(contains(running, "\"weft-") && contains(running, "/proc/")) << running;
    }
    EXPECT_EQ(demo.stop(stage.second, kHangTimeout), 128 + stage.second);
    EXPECT_EQ(demo.errors(), "");
    EXPECT_EQ(traces(demo.pid()), kNone);
  }
}

TEST_F(Tools, BenchmarkKeepsItsResultsAndCleansUpWhenInterrupted) {
  const testbed::TemporaryDirectory results;
  support::ChildProcess bench({kWeftBench, "all", "--quick", "--out=" + results.path()},
                              {.environment = {marker()}});
  const auto isInTheSecond = [&] {
    return contains(bench.errors(), "primitives: measured") &&
           contains(testing::PrintToString(traces(bench.pid())), "\"weft-");
  };
  ASSERT_TRUE(eventually(isInTheSecond, kHangTimeout)) << bench.errors();
  EXPECT_EQ(bench.stop(SIGINT, kHangTimeout), 128 + SIGINT);
  EXPECT_TRUE(contains(support::readFile(results.file("index.html")).value(), "Null yield"));
  EXPECT_EQ(traces(bench.pid()), kNone);
}

TEST_F(Tools, EveryKindOfBatchJobMakesProgressAcrossAPauseAndEnds) {
  using testbed::Job;
  WEFT_REQUIRE(testbed::isInstalled("x264"), "x264 is not installed");
  WEFT_REQUIRE(testbed::isInstalled("cc"), "cc is not installed");
  for (const auto kind :
       {Job::kPageFaults, Job::kX264, Job::kLargeX264, Job::kStream, Job::kKernel, Job::kCompile}) {
    SCOPED_TRACE(static_cast<int>(kind));
    std::optional<testbed::BatchJob> job(std::in_place, CommandLine{"env", marker()}, 3, kind);
    job->pause();
    EXPECT_TRUE(eventually([&] { return standsStill(*job); }));
    job->resume();
    const auto before = job->productsOn(job->allowedCpus());
    EXPECT_TRUE(eventually([&] { return job->productsOn(job->allowedCpus()) > before + 10; }));
    job->pause();
    job.reset();
    EXPECT_TRUE(eventually([&] { return traces(::getpid()).empty(); }));
  }
}

TEST_F(Tools, AnIdleCgroupHoldsItsJobAndIsRemoved) {
  std::optional<testbed::IdleCgroup> cgroup;
  try {
    cgroup.emplace();
  } catch (const testbed::Unavailable& error) {
    WEFT_REQUIRE(false, error.what());
  }
  const std::string path = cgroup->path();
  {
    const testbed::BatchJob job(cgroup->launcher(), 2, testbed::Job::kKernel);
    EXPECT_EQ(support::readFile(path + "/cpu.idle"), "1\n");
    EXPECT_NE(support::readFile(path + "/cgroup.procs").value(), "");
  }
  cgroup.reset();
  EXPECT_FALSE(fs::exists(path));
}

TEST_F(Tools, ARotationGivesTheMachineToOneSetupAtATime) {
  using testbed::Batch;
  using testbed::Server;
  testbed::Rotation rotation({{"governed", Server::kWeft, Batch::kNice0},
                              {"alone", Server::kWeft, Batch::kNone},
                              {"stock", Server::kStock, Batch::kNice0}},
                             {.workload = {.keys = 100}});
  rotation.startJobs(testbed::Job::kMatrices);

  testbed::Testbed& weft = rotation.enter(0);
  weft.load().start({{20'000, std::chrono::minutes(1)}});
  ASSERT_TRUE(eventually([&] { return weft.coresHeld() > 0; }));
  weft.load().stop().requireCorrect();
  EXPECT_GT(rotation.batchProducts(), 0);

  EXPECT_EQ(&rotation.enter(1), &weft);
  EXPECT_TRUE(std::isnan(rotation.batchProducts()));

  EXPECT_NE(&rotation.enter(2), &weft);
  EXPECT_EQ(weft.coresHeld(), 0);
  const double before = rotation.batchProducts();
  EXPECT_TRUE(eventually([&] { return rotation.batchProducts() > before; }));
}

TEST_F(Tools, WithoutTheSystemsArbiterCommandsRunAndSaySo) {
  // An empty /run, seen only by the command, stands for a machine without the service.
  const auto run = [](const CommandLine& arguments) {
    return runProgram(CommandLine{"unshare", "--mount", "sh", "-c",
                                  R"(mount -t tmpfs none /run && exec "$0" "$@")", kWeft} +
                          arguments,
                      {"WEFT_SOCKET="});
  };
  const auto hosted = run({"run", "printenv", "WEFT_SOCKET"});
  EXPECT_EQ(hosted.status, 0);
  EXPECT_EQ(hosted.output, "\n") << "a server must be able to join an arbiter that starts later";
  EXPECT_TRUE(hosted.errors.starts_with(
      "weft: no arbiter at /run/weft/arbiter.sock, so the cores are not exclusive\n"));
  EXPECT_TRUE(failedWith(run({"batch", "false"}), 1, "may run on any core"));
  EXPECT_TRUE(failedWith(run({"run", "weft-no-such-program"}), 127, "not found"));
  EXPECT_TRUE(failedWith(run({"status"}), 1, "/run/weft/arbiter.sock"));
}

TEST_F(WithArbiter, AScopeInUseIsRefusedAndItsOwnerCarriesOn) {
  const testbed::TemporaryDirectory directory;
  const auto second = runProgram({WEFT_BIN_DIR "/weft-arbiter", "--scope=" + arbiter->scope(),
                                  "--socket=" + directory.file("second.sock")});
  EXPECT_TRUE(failedWith(second, 1, arbiter->scope()));
  const auto job = runProgram(arbiter->command("batch") + CommandLine{"cat", "/proc/self/cpuset"});
  EXPECT_TRUE(contains(job.output, arbiter->scope())) << job.errors;
}

}  // namespace
}  // namespace weft::test
