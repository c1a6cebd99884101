// How a hosted memcached gets and loses its cores.

#include <csignal>
#include <cstdio>

#include "hosted_memcached.h"
#include "testbed/batch_job.h"
#include "testbed/placement.h"
#include "testbed/processes.h"
#include "testbed/saturating_load.h"

namespace weft::test {
namespace {

using testbed::BatchJob;

constexpr int kBatchWorkers = 2;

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
    const auto server = start({"--mode=dedicated", "--min_cores=1", "--max_cores=1"});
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

TEST_F(HostedMemcached, FreesItsCoreWhenKilled) {
  const BatchJob job(arbiter->command("batch"), kBatchWorkers);
  auto server = start({"--mode=dedicated", "--min_cores=1"});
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

TEST_F(HostedMemcached, OutlivesAKilledArbiterAndGetsCoresFromTheNext) {
  const auto server = start();
  LoadGenerator load(server.port(), kMixed);
  for (int round = 0; round < 3 && !HasFailure(); ++round) {
    load.start(kSteadyLoad);
    EXPECT_TRUE(eventually([&] { return server.hostStatus().cores > 0; }));
    EXPECT_EQ(arbiter->process().stop(SIGKILL), 128 + SIGKILL);
    EXPECT_TRUE(eventually([&] { return server.hostStatus().cores == 0; }));
    auto replies = load.stop();
    replies.add(load.run({{2000, 200ms}}));
    EXPECT_TRUE(allCorrect(replies));

    arbiter->restart();
    expectCoreFollowsLoad(server, load);
  }
}

TEST_F(HostedMemcached, AppearsInTheStatus) {
  EXPECT_TRUE(
      contains(runProgram(arbiter->command("status")).output,
               "Unmanaged CPUs: " + support::formatCpuList(allCpus) + "\n\nNo applications.\n"));
  const auto server = start({"--mode=dedicated", "--min_cores=1", "--max_cores=1"});
  const auto cpu = support::formatCpuList(awaitCores(server));
  const auto pid = std::to_string(server.pid());
  // Its demand is higher for as long as its core is stalled.
  std::string text;
  EXPECT_TRUE(eventually([&] {
    text = runProgram(arbiter->command("status")).output;
    return static_cast<bool>(contains(text, "  memcached  hosted     4       1      1      1  "));
  })) << text;
  EXPECT_TRUE(contains(text, "\nA    " + pid + " "));
  const auto json = runProgram(arbiter->command("status") + CommandLine{"--json"}).output;
  EXPECT_TRUE(json.starts_with(R"({"unmanaged_cpus":[)" + std::to_string(allCpus[0]))) << json;
  EXPECT_TRUE(contains(json, R"("apps":[{"pid":)" + pid + R"(,"name":"memcached","cpus":[)" + cpu +
                                 R"(],"lent_cpus":[],"requested_cores":1,)"));
}

TEST_F(HostedMemcached, HasItsNameShownAsText) {
  // A process is named after the file that it was started from.
  const testbed::TemporaryDirectory directory;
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

// Weft gives a faster core more work, so the balance can be judged only on equally fast cores.
// Three cores that share one CPU are that on any machine, because the kernel divides its time
// evenly. The client shares it too, so that other work on the machine cannot slow the client alone.
TEST(SkewedLoad, IsSharedEvenlyByEquallyFastCores) {
  constexpr int kCores = 3;
  const int cpu = support::getAffinity().back();
  const testbed::ScopedPlacement placed({.cpu = cpu});
  // It has as many workers as Weft would choose on a machine with three cores to grant.
  const std::string preload = "LD_PRELOAD=" WEFT_THREE_CPUS;
  const std::string weft = WEFT_BIN_DIR "/weft";
  const Memcached server(
      {.launcher = {"env", preload, weft, "run", "--socket=none", "--min_cores=3", "--"},
       .arguments = {"-t", "37"},
       .user = "root",
       .reportsHostStatus = true});
  const testbed::Workload stored = {.connections = 4, .keys = 256, .valueBytes = 20};
  LoadGenerator(server.port(), stored).preload();
  ASSERT_TRUE(eventually([&] { return server.hostStatus().cores == kCores; }));

  // Stock memcached would give all the busy connections to one of its four workers.
  testbed::SaturatingLoad load(server.port(), stored,
                               {.connections = 128, .depth = 64, .stride = 4, .sleeps = true});
  const auto before = testbed::bytesReadBy(server.pid(), "weft-core");
  load.runWhile([rounds = 100]() mutable { return --rounds > 0; });
  const double share =
      testbed::busiestShare(before, testbed::bytesReadBy(server.pid(), "weft-core"), kCores);
  std::printf("The busiest core did %.2f times its share\n", share);
  EXPECT_LE(share, 1.25);
}

}  // namespace
}  // namespace weft::test
