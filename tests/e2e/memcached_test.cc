// The whole path: a real arbiter, `weft run`, and the distribution's memcached.

#include "bench/memcached.h"

#include <csignal>

#include "bench/batch_job.h"
#include "bench/load_generator.h"
#include "cli/run_program.h"
#include "with_arbiter.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using bench::BatchJob;
using bench::LoadGenerator;
using bench::Memcached;

constexpr int kWorkers = 7;
constexpr int kBatchWorkers = 2;
const bench::Workload kMixed = {.keys = 2000, .setFraction = 0.3};
// Tests stop it once they have seen what they wait for.
const bench::LoadProfile kSteadyLoad = {{20'000, 60s}};

testing::AssertionResult allCorrect(const bench::LoadResult& result) {
  if (result.correct() > 0 && result.wrong + result.missing == 0)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << result.correct() << " correct, " << result.wrong << " wrong, " << result.missing
         << " missing: " << result.firstProblem;
}

class HostedMemcached : public WithArbiter {
 protected:
  Memcached start(const CommandLine& flags = {}, const CommandLine& arguments = {},
                  const std::string& user = "root") {
    return Memcached({.launcher = arbiter->command("run") + flags + CommandLine{"--"},
                      .arguments = CommandLine{"-t", std::to_string(kWorkers)} + arguments,
                      .user = user,
                      .reportsHostStatus = true});
  }

  bool holdsCore(const Memcached& server) { return !arbiter->coresOf(server.pid()).empty(); }

  // The cores that it holds, once there are any.
  support::CpuList awaitCores(const Memcached& server) {
    support::CpuList cores;
    eventually([&] { return !(cores = arbiter->coresOf(server.pid())).empty(); });
    return cores;
  }

  // Load brings a core, on which the workers run as user threads, and its end takes it away.
  void expectCoreFollowsLoad(const Memcached& server, LoadGenerator& load) {
    load.start(kSteadyLoad);
    EXPECT_TRUE(eventually([&] { return holdsCore(server) && server.hostStatus().cores > 0; }));
    auto replies = load.take();
    const auto beforeCore = replies.correct();
    EXPECT_TRUE(eventually([&] {
      replies.add(load.take());
      return replies.correct() > beforeCore + 2000;
    }));
    replies.add(load.stop());
    EXPECT_TRUE(allCorrect(replies));
    EXPECT_TRUE(eventually([&] { return server.hostStatus().threads == kWorkers; }));
    EXPECT_TRUE(eventually([&] { return !holdsCore(server) && server.hostStatus().cores == 0; }));
  }
};

TEST_F(HostedMemcached, TakesACoreFromTheBatchJobAndGivesItBackTimeAfterTime) {
  const BatchJob job(arbiter->command("batch"), kBatchWorkers);
  const auto server = start();
  LoadGenerator load(server.port(), kMixed);
  for (int cycle = 0; cycle < 5 && !HasFailure(); ++cycle) {
    expectCoreFollowsLoad(server, load);
    EXPECT_TRUE(eventually([&] { return job.allowedCpus() == allCpus; }));
  }
}

TEST_F(HostedMemcached, KeepsABatchJobOffItsCoreEvenOneThatPinsItself) {
  BatchJob job(arbiter->command("batch"), kBatchWorkers);
  // The job is on the core before the grant, and keeps asking for it afterwards.
  const int cpu = allCpus.back();
  job.startPinningTo(cpu);
  ASSERT_TRUE(eventually([&] { return job.productsOn({cpu}) > 0; }));
  support::CpuList cores;
  {
    const auto server = start({"--min_cores=1", "--max_cores=1"});
    cores = awaitCores(server);
    ASSERT_EQ(cores.size(), 1);
    job.stopPinning();
    job.startPinningTo(cores[0]);
    const auto products = job.productsOn(cores);
    const auto attempts = job.pinAttempts();
    EXPECT_TRUE(allCorrect(LoadGenerator(server.port(), kMixed).run({{5000, 1s}})));
    EXPECT_TRUE(eventually([&] { return job.pinAttempts() > attempts + 1000; }));
    EXPECT_EQ(job.productsOn(cores), products);
    EXPECT_EQ(server.allowedCpus(), allCpus);
  }
  const auto products = job.productsOn(cores);
  EXPECT_TRUE(eventually([&] { return job.productsOn(cores) > products; }));
}

TEST_F(HostedMemcached, AnswersRightlyWhileItsHashTableGrows) {
  const auto server = start({}, {"-t", "61"});
  const long power = server.stat("hash_power_level");
  LoadGenerator load(server.port(), {.keys = 400'000, .valueBytes = 20, .setFraction = 0.9});
  load.start(kSteadyLoad);
  const auto grew = [&] {
    std::this_thread::sleep_for(50ms);
    return server.stat("hash_power_level") > power && server.stat("hash_is_expanding") == 0;
  };
  EXPECT_TRUE(eventually(grew, 50s));
  EXPECT_TRUE(allCorrect(load.stop()));
  EXPECT_EQ(server.hostStatus().threads, 61);
}

TEST_F(HostedMemcached, GetsCoresAfterDroppingItsPrivileges) {
  const auto server = start({}, {}, "nobody");
  const auto status = support::readFile("/proc/" + std::to_string(server.pid()) + "/status");
  EXPECT_TRUE(contains(status.value_or(""), "Uid:\t65534"));
  LoadGenerator load(server.port(), kMixed);
  expectCoreFollowsLoad(server, load);
}

TEST_F(HostedMemcached, GetsCoresAfterDetachingItself) {
  auto server = start({}, {"-d"}, "nobody");
  EXPECT_EQ(server.process().wait(kHangTimeout), 0);
  EXPECT_NE(server.pid(), server.process().pid());
  LoadGenerator load(server.port(), kMixed);
  expectCoreFollowsLoad(server, load);
}

TEST_F(HostedMemcached, ExitsCleanlyOnItsShutdownCommand) {
  for (const std::string command : {"shutdown", "shutdown graceful"}) {
    for (const std::string cores : {"--min_cores=0", "--min_cores=1"}) {
      SCOPED_TRACE(testing::Message() << command << " with " << cores);
      auto server = start({cores}, {"--enable-shutdown"});
      if (cores.ends_with('1')) awaitCores(server);
      server.ask(command);
      EXPECT_EQ(server.process().wait(kHangTimeout), 0) << server.process().errors();
      EXPECT_TRUE(eventually([&] { return !holdsCore(server); }));
    }
  }
}

TEST_F(HostedMemcached, ExitsCleanlyOnSigtermUnderLoad) {
  auto server = start();
  LoadGenerator load(server.port(), kMixed);
  load.start(kSteadyLoad);
  ASSERT_FALSE(awaitCores(server).empty());
  EXPECT_EQ(server.process().stop(SIGTERM, kHangTimeout), 0) << server.process().errors();
  EXPECT_EQ(load.stop().wrong, 0);
  EXPECT_TRUE(eventually([&] { return !holdsCore(server); }));
}

TEST_F(HostedMemcached, FreesItsCoreWhenKilled) {
  const BatchJob job(arbiter->command("batch"), kBatchWorkers);
  auto server = start({"--min_cores=1"});
  ASSERT_FALSE(awaitCores(server).empty());
  EXPECT_NE(job.allowedCpus(), allCpus);
  EXPECT_EQ(server.process().stop(SIGKILL), 128 + SIGKILL);
  EXPECT_TRUE(eventually([&] { return job.allowedCpus() == allCpus; }));
  EXPECT_FALSE(awaitCores(start({"--min_cores=1"})).empty());
}

TEST_F(HostedMemcached, KeepsServingAfterTheArbiterHasStopped) {
  const auto server = start({"--min_cores=1"});
  LoadGenerator load(server.port(), kMixed);
  load.start(kSteadyLoad);
  ASSERT_FALSE(awaitCores(server).empty());
  EXPECT_EQ(arbiter->process().stop(), 0);
  EXPECT_TRUE(eventually([&] { return server.hostStatus().cores == 0; }));
  auto replies = load.stop();
  replies.add(load.run({{2000, 300ms}}));
  EXPECT_TRUE(allCorrect(replies));
}

TEST_F(HostedMemcached, AppearsInTheStatus) {
  EXPECT_EQ(runProgram(arbiter->command("status")).output,
            "Unmanaged CPUs: " + support::formatCpuList(allCpus) + "\nNo applications.\n");
  const auto server = start({"--min_cores=1", "--max_cores=1"});
  const auto cpu = support::formatCpuList(awaitCores(server));
  const auto pid = std::to_string(server.pid());
  const auto text = runProgram(arbiter->command("status")).output;
  EXPECT_TRUE(contains(text, "  memcached  1      " + cpu + "\n"));
  EXPECT_TRUE(contains(text, "\n" + pid + " "));
  const auto json = runProgram(arbiter->command("status") + CommandLine{"--json"}).output;
  EXPECT_TRUE(json.starts_with(R"({"unmanaged_cpus":[)" + std::to_string(allCpus[0]))) << json;
  EXPECT_TRUE(contains(json, R"("apps":[{"pid":)" + pid + R"(,"name":"memcached","cpus":[)" + cpu +
                                 R"(],"requested_cores":1}],"warnings":[]})"));
}

TEST_F(HostedMemcached, HasItsNameShownAsText) {
  // A process is named after the file that it was started from.
  const bench::TemporaryDirectory directory;
  const auto link = directory.file("a\"\033[2J\n\xff");
  const auto script = R"(ln -s $(command -v memcached) "$0" && shift && exec "$0" "$@")";
  const Memcached server(
      {.launcher = arbiter->command("run") + CommandLine{"--min_cores=1", "sh", "-c", script, link},
       .user = "root"});
  ASSERT_FALSE(awaitCores(server).empty());
  EXPECT_TRUE(contains(runProgram(arbiter->command("status")).output, R"(a"\x1b[2J\x0a\xff)"));
  EXPECT_TRUE(contains(runProgram(arbiter->command("status") + CommandLine{"--json"}).output,
                       R"("name":"a\"\\x1b[2J\\x0a\\xff")"));
}

}  // namespace
}  // namespace weft::test
