// Grants, configuration and faults, on real cpusets.
#include <sys/socket.h>
#include <sys/syscall.h>

#include "protocol/channel.h"
#include "rig.h"
#include "support/files.h"
#include "testbed/load_generator.h"
#include "testbed/memcached.h"

namespace weft::arbiter {
namespace {

using Grants = ScopeTest;
using Service = ScopeTest;
using Faults = ScopeTest;

TEST_F(Grants, EmptyTheCoreOfBatchWorkUntilItIsReleased) {
  Child batch(*this, {.batch = true, .threads = 2});
  Child app(*this);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(batch.watchBatchJob(), all);
    app.ask(1);
    ASSERT_TRUE(app.getsOnly(core));
    // The arbiter answers only once the batch work has left the core.
    ASSERT_EQ(status().unmanagedCpus, reserved);
    EXPECT_EQ(batch.watchBatchJob(), reserved);
    EXPECT_EQ(getAffinity(app->pid), reserved);
    EXPECT_EQ(status().apps.at(0).cpus, core);
    app.ask(0);
    ASSERT_TRUE(eventually([&] { return status().unmanagedCpus == all; }));
  }
  EXPECT_EQ(app.misplaced(), 0u);
}

TEST_F(Grants, PassToABetterPriorityWithoutForceAndBack) {
  reload("release_timeout_ms = 60000");
  Child low(*this);
  Child high(*this);
  low.ask(1, 5);
  ASSERT_TRUE(low.getsOnly(core));
  high.ask(1, 2);
  EXPECT_TRUE(high.getsOnly(core) && low.getsOnly({}));
  high.ask(0);
  EXPECT_TRUE(low.getsOnly(core) && high.getsOnly({}));
  EXPECT_EQ(status().forcedReleases, 0u);
  EXPECT_EQ(low.misplaced() + high.misplaced(), 0u);
}

TEST_F(Grants, AreTakenByForceAndNeverReturnUnannounced) {
  Child low(*this);
  Child high(*this);
  low.ask(1, 5);
  ASSERT_TRUE(low.getsOnly(core));
  low->ignoresRelease = true;
  high.ask(1, 2);
  ASSERT_TRUE(high.getsOnly(core));
  EXPECT_EQ(getAffinity(low->threads[0].tid), reserved);
  EXPECT_EQ(status().forcedReleases, 1u);

  high.ask(0);
  EXPECT_TRUE(eventually([&] { return status().unmanagedCpus == all; }));
  low->ignoresRelease = false;
  EXPECT_TRUE(low.getsOnly(core));
  EXPECT_EQ(low.misplaced(), 0u);
}

TEST_F(Grants, AreNotInheritedAndEndWithTheirOwnerThoughItsChildLives) {
  Child owner(*this);
  Child nextHolder(*this);
  owner.ask(1, 0);
  nextHolder.ask(1, 7);
  ASSERT_TRUE(eventually([&] { return owner.cores() == core; }));
  owner->forks = true;
  ASSERT_TRUE(eventually([&] { return owner->child > 0; }));
  EXPECT_TRUE(eventually([&] { return getAffinity(owner->child) == reserved; }));

  owner.process.signal(SIGKILL);
  EXPECT_TRUE(nextHolder.getsOnly(core));
  EXPECT_TRUE(eventually([&] { return cpusetOf(owner->child) == cpusetOf(::getpid()); }));
}

TEST_F(Grants, ReachTheExample) {
  ChildProcess example({program("dedicated_cores"), socket});
  EXPECT_EQ(example.wait(20s), 0);
  EXPECT_TRUE(mentions(example.output(), "on CPU " + std::to_string(core[0])));
}

TEST_F(Grants, AreMeasuredByABenchmarkThatLeavesNothingBehind) {
  ChildProcess bench({program("weft-bench"), "grant", "--rounds=1", "--json"});
  EXPECT_EQ(bench.wait(100s), 0) << bench.errors();
  EXPECT_TRUE(mentions(bench.output(), "preemption, after quiet / bare"));
  EXPECT_FALSE(mentions(bench.output(), "null"));
  const std::string own = "/../weft-grant-" + std::to_string(bench.pid());
  for (const std::string& group : {own, own + "-bare"}) {
    EXPECT_NE(::access((scopeFolder + group).c_str(), F_OK), 0) << group;
  }
}

TEST_F(Service, RefusesABadStartInOneLine) {
  const CommandLine daemon{program("weft-arbiter")};
  const std::string other = "--scope=" + scope + "-2";
  writeText(configFile, "\nreserved_cpus = [60000]\n");
  const std::pair<CommandLine, std::string> cases[] = {
      {{}, "either --machine"},
      {{"--no_such_flag"}, "no_such_flag"},
      {{other, "extra"}, "unexpected argument 'extra'"},
      {{"--scope=../x"}, "cannot use '../x' as a scope"},
      {{"--scope=" + scope, "--socket=" + socket + "2"}, "is already in use"},
      {{other, "--socket=" + socket}, "is already in use"},
      {{other, "--socket=" + configFile}, "exists and is no socket"},
      {{other, "--socket=" + directory.file("no/socket")}, "a directory that exists"},
      {{other, "--config=" + directory.file("none")}, "cannot read the configuration"},
      {{"--check_config", "--config=" + configFile}, "arbiter.toml:2: reserved_cpus names none"},
  };
  for (const auto& [arguments, cause] : cases) {
    ChildProcess attempt(daemon + arguments);
    EXPECT_EQ(attempt.wait(20s), 1);
    EXPECT_TRUE(mentions(attempt.errors(), cause));
    EXPECT_EQ(std::ranges::count(attempt.errors(), '\n'), 1) << attempt.errors();
  }
  expectService();
}

TEST_F(Service, AppliesAGoodConfigurationAtOnceAndSurvivesABadOne) {
  Child app(*this);
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  reload("[users.root]\nmax_cores = 0\ncolour = 1", configFile + ":4: unknown key 'colour'");
  EXPECT_EQ(status().apps.at(0).cpus, core);

  reload("[users.root]\nmax_cores = 0");
  EXPECT_TRUE(app.getsOnly({}));
  core = {all.front()};
  reserved = without(all, core);
  reload("");
  EXPECT_TRUE(app.getsOnly(core));
  EXPECT_EQ(getAffinity(app->pid), reserved);
}

TEST_F(Service, SleepsWhileNoCoreIsGranted) {
  const auto wakeUps = [&] {
    const auto text = support::readFile("/proc/" + std::to_string(arbiter->pid()) + "/status");
    return text.value().substr(text->find("voluntary_ctxt_switches"));
  };
  Child app(*this);
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  app.ask(0);
  EXPECT_TRUE(eventually([&] {
    const auto before = wakeUps();
    std::this_thread::sleep_for(700ms);
    return wakeUps() == before;
  }));
}

TEST_F(Service, TellsSystemdThatItIsReadyAndAlive) {
  stop();
  const support::FileDescriptor systemd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = socketAddress(directory.file("notify"));
  ASSERT_EQ(::bind(systemd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  start({.environment = {"NOTIFY_SOCKET=" + directory.file("notify"), "WATCHDOG_USEC=100000"}});
  std::string heard;
  EXPECT_TRUE(eventually([&] {
    char text[64] = {};
    if (::recv(systemd.get(), text, sizeof text - 1, MSG_DONTWAIT) > 0) heard += text;
    return heard == "READY=1WATCHDOG=1WATCHDOG=1WATCHDOG=1";
  })) << heard;
}

TEST_F(Service, LeavesEveryProcessTheCpusThatItHad) {
  const std::string home = cpusetOf(::getpid());
  Child batch(*this, {.batch = true, .threads = 0});
  Child pinned(*this, {.threads = 0}, {"taskset", "-c", std::to_string(core[0])});
  Child app(*this, {.threads = 2});
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  EXPECT_EQ(getAffinity(pinned->pid), reserved);
  stop();
  EXPECT_TRUE(app.getsOnly({}));
  for (const auto* tid : {&batch->pid, &app->pid, &app->threads[0].tid, &app->threads[1].tid}) {
    EXPECT_EQ(getAffinity(*tid), all);
    EXPECT_EQ(cpusetOf(*tid), home);
  }
  EXPECT_EQ(getAffinity(pinned->pid), core);
}

TEST_F(Faults, AnotherWritersChangesAreUndoneAndReported) {
  Child batch(*this, {.batch = true, .threads = 0});
  Child app(*this);
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  ASSERT_EQ(status().unmanagedCpus, reserved);
  const std::string root = scopeFolder.substr(0, scopeFolder.rfind('/'));
  writeText(root + cpusetOf(batch->pid) + "/cpuset.cpus", support::formatCpuList(all));
  EXPECT_TRUE(eventually([&] { return status().repairs == 1; }));
  EXPECT_EQ(getAffinity(batch->pid), reserved);

  writeText(root + cpusetOf(app->pid) + "/cgroup.procs", std::to_string(app->pid));
  EXPECT_TRUE(eventually([&] { return status().repairs == 2; }));
  EXPECT_TRUE(app.getsOnly(core));
  EXPECT_TRUE(mentions(arbiter->errors(), "another writer moved a thread of arbiter_probe"));
}

// From an application's arrival, through a grant and its release, to the arbiter's stop.
TEST_F(Faults, AKillAtAnyStepNeedsNoCleanUp) {
  const std::string home = cpusetOf(::getpid());
  int step = 0;
  for (;; ++step) {
    SCOPED_TRACE("killed at step " + std::to_string(step));
    Child batch(*this, {.batch = true, .threads = 0});
    std::optional<Tripwire> wire(std::in_place, arbiter->pid(), step);
    Child app(*this, {.insists = true});
    app.ask(1);
    ASSERT_TRUE(eventually([&] { return wire->over() || app.cores() == core; }));
    app.ask(0);
    ASSERT_TRUE(eventually([&] { return wire->over() || getAffinity(batch->pid) == all; }));
    arbiter->signal(SIGTERM);
    ASSERT_TRUE(eventually([&] { return wire->over(); }));
    if (!wire->fired()) break;
    wire.reset();

    ASSERT_TRUE(app.getsOnly({}));
    start();
    EXPECT_EQ(getAffinity(batch->pid), all);
    EXPECT_EQ(cpusetOf(batch->pid), home);
    app.ask(1);
    ASSERT_TRUE(app.getsOnly(core));
    stop();
    EXPECT_EQ(cpusetOf(app->threads[0].tid), home);
    ASSERT_FALSE(HasFailure());
    app.process.stop();
    start();
  }
  EXPECT_GT(step, 20);
}

// The core goes from memcached to a rival and back.
TEST_F(Faults, AKillAtAnyStepOfAGrantCostsMemcachedNoRequest) {
  const testbed::Memcached server({.launcher = {program("weft"), "run", "--socket=" + socket,
                                                "--min_cores=1", "--priority=7", "--"}});
  testbed::LoadGenerator load(server.port(), {.connections = 8, .keys = 100, .setFraction = 0.2});
  load.preload();
  load.start({{2000, 100s}});
  Child rival(*this);
  const auto serverHasCore = [&] {
    const auto apps = statusAt(socket).value_or(Status{}).apps;
    return apps.size() == 2 && std::ranges::any_of(apps, [&](const AppStatus& app) {
             return app.pid == server.pid() && app.cpus == core;
           });
  };

  int step = 0;
  for (bool killed = true; killed; ++step) {
    ASSERT_TRUE(eventually(serverHasCore)) << "after " << step << " kills";
    {
      const Tripwire wire(arbiter->pid(), step, {SYS_pwrite64, SYS_futex});
      rival.ask(1, 0);
      ASSERT_TRUE(eventually([&] { return wire.over() || rival.cores() == core; }));
      rival.ask(0);
      ASSERT_TRUE(eventually([&] { return wire.over() || serverHasCore(); }));
      killed = wire.fired();
    }
    arbiter->stop(SIGKILL);
    const long served = server.stat("cmd_get");
    ASSERT_TRUE(eventually([&] { return server.stat("cmd_get") > served + 20; }));
    start();
  }
  const testbed::LoadResult result = load.stop();
  EXPECT_EQ(result.wrong + result.missing, 0u) << result.firstProblem;
  EXPECT_GT(step, 4);
}

TEST_F(Faults, RestoreUndoesWhatAKilledArbiterLeft) {
  Child app(*this);
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  arbiter->stop(SIGKILL);
  EXPECT_EQ(getAffinity(app->pid), reserved);
  EXPECT_EQ(ChildProcess(arbiterCommand() + CommandLine{"--restore"}).wait(20s), 0);
  EXPECT_EQ(getAffinity(app->pid), all);
  EXPECT_NE(::access(socket.c_str(), F_OK), 0);
  start();
}

TEST_F(Faults, AClientThatDroppedItsPrivilegesGetsCoresFromTheNextArbiter) {
  Child app(*this, {.laterUser = kUser});
  app.ask(1);
  for (const int signal : {SIGKILL, SIGTERM}) {
    ASSERT_TRUE(app.getsOnly(core));
    arbiter->stop(signal);
    ASSERT_TRUE(app.getsOnly({}));
    start();
  }
  EXPECT_TRUE(app.getsOnly(core));
  EXPECT_TRUE(mentions(Child(*this, {.user = kUser}).process.errors(), "may have no cores"));
}

}  // namespace
}  // namespace weft::arbiter
