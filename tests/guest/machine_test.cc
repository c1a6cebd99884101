// The real unit governs the guest, with three applications and two batch jobs on it. Starting those
// is slow under emulation, so the cases share them, and run in order.
#include "machine.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <filesystem>
#include <list>

#include "echo_traffic.h"
#include "puppet.h"
#include "support/files.h"
#include "support/text.h"
#include "testbed/load_generator.h"
#include "testbed/loopback.h"
#include "testbed/memcached.h"

namespace weft::arbiter {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;

const std::string kInWeftSlice = "-p Slice=weft.slice -p Delegate=cpuset";
const std::string kLogin = "-p PAMName=login -p User=alice";
const std::string kConfigFile = "/etc/weft/arbiter.toml";
const std::string kRules = "[users.bob]\nbest_priority = 4\nmax_cores = 3\n";

Status status() { return statusAt(kDefaultSocket).value_or(Status{}); }

bool warnsOf(const std::string& part) {
  return std::ranges::any_of(status().warnings, [&](auto& line) { return mentions(line, part); });
}

std::map<std::string, CpuList> interruptAffinities() {
  std::map<std::string, CpuList> affinities;
  for (const auto& irq : std::filesystem::directory_iterator("/proc/irq")) {
    if (const auto text = support::readFile(irq.path() / "smp_affinity_list")) {
      affinities[irq.path().filename()] = support::parseCpuList(*text).value();
    }
  }
  return affinities;
}

struct Residents {
  // These were there before the arbiter.
  Unit systemJob{"system-job", {.batch = true}, ""};
  Unit userJob{"user-job", {.batch = true}, "--slice=user.slice"};
  ChildProcess pinned{{"taskset", "-c", "5,6", "sleep", "600"}};
  std::map<pid_t, Task> tasksBefore;
  std::map<std::string, CpuList> interruptsBefore = interruptAffinities();

  // Root's service; a member of weft, from a login shell; an unprivileged service with a rule.
  std::optional<Unit> service, login, limited;
};

class Machine : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    ASSERT_NE(std::getenv("WEFT_GUEST"), nullptr) << "this takes over the machine; use run-guest";
    shell(R"(systemd-sysusers /usr/local/lib/sysusers.d/weft.conf
      printf 'u alice - - / /bin/bash\nm alice weft\nu bob -\n' | systemd-sysusers -
      mkdir /etc/weft)");
    writeText(kConfigFile, kRules);
    the.emplace();
    ASSERT_TRUE(the->systemJob.starts() && the->userJob.starts());
    ASSERT_TRUE(comesTrue([] { return getAffinity(the->pinned.pid()) == CpuList{5, 6}; }));
    the->systemJob->rests = the->userJob->rests = true;
    the->tasksBefore = sampleTasks();

    shell("systemctl enable --now weft-arbiter");
    the->service.emplace("service", Board::Setup{.threads = 4},
                         kInWeftSlice + " -p ExecReload=true");
    the->login.emplace("login", Board::Setup{.threads = 4}, kLogin, /*throughShell=*/true);
    the->limited.emplace("limited", Board::Setup{.threads = 4}, kInWeftSlice + " -p User=bob");
    ASSERT_TRUE(the->service->starts() && the->login->starts() && the->limited->starts());
    setSpinning(false);
  }

  static void TearDownTestSuite() {
    if (!the) return;
    if (testing::UnitTest::GetInstance()->Failed()) {
      std::puts(
          attempt(
              "journalctl --no-pager --no-hostname -o short-monotonic -n 150 -p info -u \"*weft*\"")
              .text.c_str());
    }
    attempt("systemctl stop weft-arbiter system-job user-job service login limited");
    the.reset();
  }

  static void configure(const std::string& settings) {
    writeText(kConfigFile, settings + "\n" + kRules);
    shell("systemctl reload weft-arbiter");
  }

  static std::array<Unit*, 3> apps() { return {&*the->service, &*the->login, &*the->limited}; }

  // The applications hold so many cores, by their own account and by the arbiter's.
  static AssertionResult hold(const std::array<std::size_t, 3>& counts) {
    const Status now = status();
    if (now.apps.size() != 3) return AssertionFailure() << now.apps.size() << " are registered";
    for (std::size_t index = 0; index < counts.size(); ++index) {
      const Unit& app = *apps()[index];
      const CpuList cores = app.cores();
      const auto listed = std::ranges::find(now.apps, app->pid.load(), &AppStatus::pid);
      if (cores.size() != counts[index] || listed == now.apps.end() || listed->cpus != cores) {
        return AssertionFailure() << index << " holds " << support::formatCpuList(cores);
      }
    }
    return testing::AssertionSuccess();
  }

  // By the kernel's account, each granted core has its one thread, and no other may enter it.
  static AssertionResult coresAreExclusive() {
    std::map<pid_t, int> owners;
    std::set<int> granted;
    for (const Unit* app : apps()) {
      for (const auto& thread : (*app)->threads) {
        const int cpu = thread.granted;
        if (cpu < 0) continue;
        owners[thread.tid] = cpu;
        if (!granted.insert(cpu).second) return AssertionFailure() << cpu << " is held twice";
      }
    }
    for (const auto& [tid, task] : sampleTasks()) {
      const auto own = owners.find(tid);
      const bool inPlace = own != owners.end()
                               ? task.cpu == own->second && task.allowed == CpuList{task.cpu}
                               : !(task.runnable && granted.contains(task.cpu)) &&
                                     common(task.allowed, {granted.begin(), granted.end()}).empty();
      if (!inPlace) {
        return AssertionFailure() << task.name << " in " << cpusetOf(tid) << " is on CPU "
                                  << task.cpu << " of " << support::formatCpuList(task.allowed);
      }
    }
    return testing::AssertionSuccess();
  }

  template <typename Check>
  static AssertionResult soon(Check check) {
    AssertionResult last = AssertionFailure();
    comesTrue([&] { return static_cast<bool>(last = check()); });
    return last;
  }

  static AssertionResult settleAt(const std::array<std::size_t, 3>& counts) {
    return soon([&] {
      AssertionResult held = hold(counts);
      return held ? coresAreExclusive() : held;
    });
  }

  static AssertionResult eachGets(const std::array<std::size_t, 3>& counts) {
    for (std::size_t index = 0; index < counts.size(); ++index) apps()[index]->ask(counts[index]);
    return settleAt(counts);
  }

  // Every busy CPU slows the emulator down, so only the case about competition has them.
  static void setSpinning(bool spinning) {
    the->systemJob->rests = the->userJob->rests = !spinning;
    for (const Unit* app : apps()) (*app)->rests = !spinning;
  }

  static void expectBatchJobsOn(const CpuList& cpus) {
    EXPECT_EQ(the->systemJob.watchBatchJob(), cpus);
    EXPECT_EQ(the->userJob.watchBatchJob(), cpus);
  }

  static inline std::optional<Residents> the;
};

TEST_F(Machine, ThreeApplicationsCompeteBesideBatchJobs) {
  EXPECT_EQ(status().cgroupVersion, onCgroupV2() ? 2 : 1);
  setSpinning(true);
  expectBatchJobsOn(kAll);

  the->limited->ask(4, 0);
  ASSERT_TRUE(settleAt({0, 0, 3})) << "its rule allows three";
  EXPECT_EQ(the->limited->cores(), (CpuList{4, 5, 6})) << "siblings, on one socket";
  expectBatchJobsOn({0, 1, 2, 3, 7});

  the->service->ask({.coresByPriority = {0, 0, 1}, .noSharedCores = true, .singleNUMAOnly = true});
  the->login->ask({.coresByPriority = {0, 0, 0, 1, 3}});
  ASSERT_TRUE(settleAt({1, 3, 2})) << "priority 0 counts as 4, where four cores are divided";
  for (int sample = 0; sample < 5; ++sample) EXPECT_TRUE(coresAreExclusive());
  const int sibling = the->service->cores().at(0) ^ 1;
  EXPECT_FALSE(contains(the->login->cores(), sibling) || contains(the->limited->cores(), sibling));
  expectBatchJobsOn({0});

  the->login->ask(0);
  the->service->ask({.coresByPriority = {7}, .singleNUMAOnly = true});
  ASSERT_TRUE(settleAt({4, 0, 3}));
  EXPECT_EQ(the->service->cores(), (CpuList{4, 5, 6, 7}));
  for (const Unit* app : apps()) EXPECT_EQ(app->misplaced(), 0u);
  EXPECT_EQ(status().warnings, std::vector<std::string>{});

  ASSERT_TRUE(eachGets({0, 0, 0}));
  ASSERT_TRUE(comesTrue([] { return status().unmanagedCpus == kAll; }));
  expectBatchJobsOn(kAll);
  setSpinning(false);
}

TEST_F(Machine, ASandboxedServiceBorrowsACoreAndCannotStarveTheMachine) {
  Unit borrower("borrower", {},
                kInWeftSlice + " -p User=bob -p RestrictRealtime=yes -p NoNewPrivileges=yes" +
                    " -p CapabilityBoundingSet= -p ProtectControlGroups=yes -p LimitRTPRIO=0" +
                    " -p SystemCallFilter=~@resources");
  ASSERT_TRUE(borrower.starts());
  const auto& thread = borrower->threads[0];
  const auto isLent = [&] {
    return thread.lent && isRealTime(thread.tid) && status().unmanagedCpus == kAll;
  };
  borrower->rests = true;
  borrower.ask(kOneLentCore);
  EXPECT_TRUE(eventually(isLent));
  // If the emulator stalls the holder, it seems busy and its core is emptied for a while.
  EXPECT_TRUE(comesTrue([] { return the->systemJob.watchBatchJob() == kAll; }));

  const std::string throttle = "/proc/sys/kernel/sched_rt_runtime_us";
  const std::string usual = support::readFile(throttle).value_or("");
  writeText(throttle, "-1");
  borrower->rests = false;
  EXPECT_TRUE(eventually([&] { return status().unmanagedCpus == without(kAll, {thread.runsOn}); }));
  EXPECT_TRUE(getsWindows(thread.tid));
  borrower->rests = borrower->ignoresRelease = true;
  EXPECT_TRUE(eventually(isLent));
  writeText(throttle, usual);

  // This kills the guard too.
  shell("systemctl kill --signal=KILL weft-arbiter");
  EXPECT_TRUE(eventually([&] { return ::sched_getscheduler(thread.tid) == SCHED_OTHER; }));
  shell("systemctl stop borrower");
  EXPECT_TRUE(settleAt({0, 0, 0}));
}

// Each of these waits for one of the kernel's threads on every CPU, or on the one that it concerns.
void expectTheKernelToGetItsWorkDone(int cpuToUnplug) {
  const auto began = std::chrono::steady_clock::now();
  std::vector<char> memory(1 << 20);
  EXPECT_EQ(::mlock(memory.data(), memory.size()), 0);
  EXPECT_EQ(::munlock(memory.data(), memory.size()), 0);
  ::sync();
  // Only slab objects, because reading the programs from the disk again would be slow.
  writeText("/proc/sys/vm/drop_caches", "2");
  writeText("/proc/sys/vm/stat_refresh", "1");
  writeText("/proc/sys/vm/compact_memory", "1");
  const std::string group =
      onCgroupV2() ? "/sys/fs/cgroup/passing" : "/sys/fs/cgroup/memory/passing";
  EXPECT_TRUE(std::filesystem::create_directory(group) && std::filesystem::remove(group));
  const std::string online =
      "/sys/devices/system/cpu/cpu" + std::to_string(cpuToUnplug) + "/online";
  writeText(online, "0");
  writeText(online, "1");
  // This tells a hang from progress. Even in a loaded emulator, all of it takes a few seconds.
  EXPECT_LT(std::chrono::steady_clock::now() - began, 40s);
}

TEST_F(Machine, ThreadsThatNeverRestOnEveryCoreDoNotHangTheKernel) {
  Unit hog("hog", {.threads = 7, .hasSharedThread = true}, kInWeftSlice);
  ASSERT_TRUE(hog.starts());
  // The kernel's own throttling must not be what saves it.
  const std::string throttle = "/proc/sys/kernel/sched_rt_runtime_us";
  const std::string usual = support::readFile(throttle).value_or("");
  writeText(throttle, "-1");
  const auto holdsAll = [&](bool lent) {
    const auto isProtected = [&](auto& thread) {
      return thread.lent == lent && isRealTime(thread.tid);
    };
    return comesTrue([&] {
      return hog.cores().size() == 7 && status().unmanagedCpus == CpuList{0} &&
             std::ranges::count_if(hog->threads, isProtected) == 7;
    });
  };

  // A saturated server on lent cores.
  hog->pausesBriefly = true;
  hog.ask({.coresByPriority = {7}, .lend = true});
  EXPECT_TRUE(holdsAll(/*lent=*/true));
  EXPECT_TRUE(getsWindows(hog->threads[0].tid));
  expectTheKernelToGetItsWorkDone(7);

  // Runaways on dedicated cores, and one more on the reserved CPU.
  hog->pausesBriefly = false;
  hog.ask({.coresByPriority = {7}});
  EXPECT_TRUE(holdsAll(/*lent=*/false));
  EXPECT_TRUE(comesTrue([&] { return isRealTime(hog->sharedTid); }));
  EXPECT_TRUE(getsWindows(hog->threads[0].tid));
  hog->ignoresRelease = true;
  hog->sharedBusyMs = Board::kAlwaysBusy;
  expectTheKernelToGetItsWorkDone(6);
  EXPECT_TRUE(comesTrue([&] { return !isRealTime(hog->sharedTid); }));

  ::kill(hog->pid, SIGKILL);
  writeText(throttle, usual);
  EXPECT_TRUE(settleAt({0, 0, 0}));
  EXPECT_TRUE(comesTrue([] { return status().unmanagedCpus == kAll; }));
}

// A runtime_probe, which is loaded until it holds `cores` and then idle until it holds none.
// Returns the CPUs on which the load ran.
CpuList loadUntilItHolds(std::size_t cores, const CommandLine& settings) {
  ChildProcess probe({"systemd-run", "--quiet", "--scope", "--slice=weft.slice", "-p",
                      "Delegate=cpuset", program("runtime_probe")},
                     {.environment = settings});
  const auto comesToHold = [&](std::size_t fewest, std::size_t most) {
    const auto holds = [&](const AppStatus& app) {
      return app.pid == probe.pid() && app.cpus.size() >= fewest && app.cpus.size() <= most;
    };
    const auto look = [&] {
      std::this_thread::sleep_for(50ms);
      return std::ranges::any_of(status().apps, holds);
    };
    return eventually(look, 90s);
  };
  EXPECT_TRUE(comesToHold(0, 0)) << probe.errors();
  probe.signal(SIGUSR1);
  EXPECT_TRUE(comesToHold(cores, kAll.size()));
  // Until each of those cores has had some of the load.
  const auto hasWorked = [&](const auto& entry) {
    const auto figures = support::readFile("/proc/" + std::to_string(entry.first) + "/schedstat");
    return entry.second.pid == probe.pid() && mentions(entry.second.name, "weft-core") &&
           std::chrono::nanoseconds(std::stoll(figures.value_or("0"))) > 300ms;
  };
  EXPECT_TRUE(eventually(
      [&] { return std::ranges::count_if(sampleTasks(), hasWorked) >= static_cast<long>(cores); },
      90s));
  probe.signal(SIGUSR1);
  EXPECT_TRUE(comesToHold(0, 0));
  EXPECT_EQ(probe.stop(SIGTERM, 60s), 0) << probe.errors();
  return support::parseCpuList(probe.output()).value_or(CpuList{});
}

TEST_F(Machine, TheRuntimeGoesFromNoCoreToFiveAndBack) {
  EXPECT_GE(loadUntilItHolds(5, {}).size(), 5u);
}

TEST_F(Machine, TheRuntimeRunsAPoolOnItsNode) {
  const CpuList nodes[] = {{0, 1, 2, 3}, {4, 5, 6, 7}};
  // Without a preference it would get node 1, which has more to give.
  for (const int node : {0, 1}) {
    const CpuList used = loadUntilItHolds(
        2, {"WEFT_MAX_CORES=2", "WEFT_POLICY=partitioned:node" + std::to_string(node)});
    EXPECT_GE(used.size(), 2u);
    EXPECT_EQ(without(used, nodes[node]), CpuList{});
  }
}

// Starts a server as the transient service io-server, and waits until it holds a core and listens.
pid_t startServer(const std::string& options, const std::string& command, int port) {
  shell("systemd-run --quiet --collect --unit=io-server -E WEFT_MIN_CORES=1 -E WEFT_MODE=lend " +
        kInWeftSlice + " " + options + " " + command);
  const pid_t pid = mainPidOf("io-server");
  EXPECT_TRUE(comesTrue([&] {
    try {
      testbed::connectToLoopback(port);
    } catch (const std::system_error&) {
      return false;
    }
    return std::ranges::any_of(status().apps,
                               [&](auto& app) { return app.pid == pid && !app.cpus.empty(); });
  }));
  return pid;
}

// The arbiter shows this choice, and by the kernel's account the process has a ring only if it says
// so.
void expectIoChoice(pid_t pid, IoChoice choice, bool holdsWrites) {
  const auto isShown = [&](const AppStatus& app) {
    return app.pid == pid && app.io == choice && app.holdsWrites == holdsWrites;
  };
  const auto hasRing = [&] {
    const auto maps = support::readFile("/proc/" + std::to_string(pid) + "/maps");
    return static_cast<bool>(mentions(maps.value_or(""), "[io_uring]"));
  };
  EXPECT_TRUE(comesTrue([&] { return std::ranges::any_of(status().apps, isShown); }))
      << shell("weft status");
  EXPECT_TRUE(comesTrue([&] { return hasRing() == (choice == IoChoice::kIoUring); }));
}

// Unless a unit names an error number, systemd's filter kills for the calls.
const std::string kWithoutIoUring = "-p SystemCallFilter=~@aio";

TEST_F(Machine, TheIoOfALinkedProgramGoesThroughARingUnlessItsSandboxRefuses) {
  int port = 7000;
  for (const auto& [sandbox, choice] :
       {std::pair{std::string(), IoChoice::kIoUring},
        {kWithoutIoUring + " -p SystemCallErrorNumber=EPERM", IoChoice::kForbidden}}) {
    SCOPED_TRACE(sandbox);
    ++port;
    const pid_t pid =
        startServer(sandbox, program("echo_server") + " " + std::to_string(port), port);
    EXPECT_TRUE(echoesEverything(port));
    expectIoChoice(pid, choice, /*holdsWrites=*/false);
    shell("systemctl stop io-server");
  }
}

TEST_F(Machine, TheIoOfAHostedServerGoesThroughARingUnlessItsSandboxWouldKillIt) {
  int port = 7100;
  for (const auto& [sandbox, choice] :
       {std::pair{std::string(), IoChoice::kIoUring}, {kWithoutIoUring, IoChoice::kSwitchedOff}}) {
    SCOPED_TRACE(sandbox);
    ++port;
    const pid_t pid = startServer(sandbox,
                                  program("weft") + " run --hold_writes=always -- memcached " +
                                      "-u nobody -t 1 -l 127.0.0.1 -p " + std::to_string(port),
                                  port);
    testbed::LoadGenerator load(port, {.connections = 8, .keys = 20, .patience = 120s});
    load.preload();
    load.start({{500, 1h}});
    expectIoChoice(pid, choice, /*holdsWrites=*/true);
    testbed::LoadResult result;
    EXPECT_TRUE(comesTrue([&] {
      result.add(load.take());
      return result.correct() >= 200;
    }));
    result.add(load.stop());
    EXPECT_EQ(result.wrong + result.missing, 0u) << result.firstProblem;
    shell("systemctl stop io-server");
  }
}

TEST_F(Machine, StrangersAndMisplacedServicesAreToldWhatToDo) {
  EXPECT_TRUE(mentions(attempt("setpriv --reuid=nobody --clear-groups dedicated_cores").text,
                       "join the group weft"));
  if (!onCgroupV2()) return;
  EXPECT_TRUE(mentions(attempt("dedicated_cores").text, "Slice=weft.slice and Delegate=cpuset"));
  EXPECT_TRUE(cpusetOf((*the->login)->pid).starts_with("/user.slice/"));
}

// The cgroups are made as crun makes them: the limits are on a child of a delegated scope.
TEST_F(Machine, AContainerKeepsItsLimitsAndCanBeFrozenAndKilled) {
  if (!onCgroupV2()) return;
  const std::string home = "/sys/fs/cgroup/machine.slice/box.scope/container";
  Probe probe({});
  probe->rests = true;
  ChildProcess container(CommandLine{"systemd-run", "--quiet", "--scope", "--slice=machine.slice",
                                     "--unit=box", "-p", "Delegate=yes", "sh", "-ec",
                                     "mkdir " + home + "; cd " + home + R"(
                   echo $$ >cgroup.procs; echo +memory +pids >../cgroup.subtree_control
                   echo 50M >memory.max; echo 20 >pids.max; exec "$@")",
                                     "sh"} +
                         probe.command());
  ASSERT_TRUE(comesTrue([&] { return probe->pid != 0; })) << container.errors();
  probe.ask(1);
  ASSERT_TRUE(comesTrue([&] { return probe.cores().size() == 1; })) << container.errors();
  EXPECT_TRUE(comesTrue([&] { return getAffinity(1) == without(kAll, probe.cores()); }));

  const auto read = [&](const std::string& file) {
    return std::string(support::trim(support::readFile(home + "/" + file).value_or("")));
  };
  const auto isItsThread = [&](const auto& task) { return task.second.pid == container.pid(); };
  EXPECT_EQ(read("pids.current"),
            std::to_string(std::ranges::count_if(sampleTasks(), isItsThread)));
  EXPECT_TRUE(("/sys/fs/cgroup" + cpusetOf(probe->threads[0].tid)).starts_with(home + "/app-"));

  probe->rests = false;
  writeText(home + "/cgroup.freeze", "1");
  EXPECT_TRUE(comesTrue([&] { return mentions(read("cgroup.events"), "frozen 1"); }));
  EXPECT_FALSE(sampleTasks().at(probe->threads[0].tid).runnable);
  writeText(home + "/cgroup.freeze", "0");
  writeText(home + "/cgroup.kill", "1");
  EXPECT_EQ(container.wait(60s), 128 + SIGKILL);
  EXPECT_TRUE(comesTrue([&] { return !std::filesystem::exists(home); }));
  EXPECT_TRUE(settleAt({0, 0, 0}));
}

TEST_F(Machine, ItServesWhereProcHidesOtherUsersProcesses) {
  shell("mount -o remount,hidepid=2,gid=4321 /proc; systemctl restart weft-arbiter");
  EXPECT_TRUE(eachGets({1, 1, 1}));
  EXPECT_TRUE(mentions(
      attempt("setpriv --bounding-set=-sys_ptrace weft-arbiter --scope=blind").text, "hidepid"));
  shell("mount -o remount,hidepid=0,gid=0 /proc");
  EXPECT_TRUE(eachGets({0, 0, 0}));
}

TEST_F(Machine, TheUnitServesAllocationsAndNoSecondArbiterStarts) {
  const std::string folder = "/var/lib/weft/allocations/box";
  writeText(folder + ".toml", "max_cores = 2\npod = 'box-0'");
  ASSERT_TRUE(comesTrue([&] { return std::filesystem::is_socket(folder + "/arbiter.sock"); }));
  shell("diff -r -x arbiter.sock /usr/local/lib/weft/container " + folder);
  Unit box("box", {.threads = 3},
           "--slice=weft.slice -p Delegate=cpuset -p User=nobody -p BindReadOnlyPaths=" + folder +
               ":/run/weft");
  ASSERT_TRUE(box.starts());
  box->rests = true;
  box.ask(3);
  EXPECT_TRUE(comesTrue([&] { return box.cores().size() == 2; }));
  EXPECT_TRUE(mentions(shell("weft status --json"), R"("pod":"box-0")"));
  shell("rm -rf " + folder + ".toml " + folder);
  EXPECT_TRUE(comesTrue([&] { return box.cores().empty(); }));
  shell("systemctl stop box");

  // As in a container, it cannot see the first one's lock.
  EXPECT_TRUE(mentions(
      attempt("unshare -m sh -c 'mount -t tmpfs none /run/weft; exec weft-arbiter --machine'").text,
      "another weft-arbiter governs this machine (pid "));
}

TEST_F(Machine, AMonitorReadsTheStatusAndGetsNoCore) {
  const std::string asMonitor = "setpriv --reuid=nobody --groups=weft-monitor ";
  EXPECT_TRUE(mentions(shell(asMonitor + "weft status --json"), R"("unit":"limited.service")"));
  EXPECT_TRUE(mentions(attempt(asMonitor + "dedicated_cores").text, "may only read the status"));
  // The probes share their CPUs with batch jobs. The arbiter's sandbox must not hide that.
  EXPECT_TRUE(comesTrue([] { return status().apps.at(0).waitedNanoseconds > 0; }));
}

TEST_F(Machine, TheWorkersOfAUnitShareALimitAndRegisterAgainBesideTheirMaster) {
  ASSERT_TRUE(eachGets({1, 0, 0}));
  shell("systemd-run --quiet --unit=pool " + kInWeftSlice + " sleep 600");
  const pid_t master = mainPidOf("pool");
  const std::string procs = std::string("/sys/fs/cgroup") + (onCgroupV2() ? "" : "/systemd") +
                            "/weft.slice/pool.service/cgroup.procs";
  std::list<Puppet> workers;
  for (int count = 0; count < 3; ++count) {
    Puppet& worker = workers.emplace_back(kDefaultSocket, ServerGroup{1, {.maxCores = 2}});
    writeText(procs, std::to_string(worker.pid()));
    worker.sendReport();
  }
  const auto poolHolds = [&](std::size_t cores) {
    const Status now = status();
    std::size_t held = 0;
    for (const AppStatus& app : now.apps) held += app.unit == "pool.service" ? app.cpus.size() : 0;
    return held == cores && getAffinity(master) == now.unmanagedCpus && now.warnings.empty();
  };
  const std::string home = cpusetOf(master);
  for (int round = 0; round < 2; ++round) {
    for (Puppet& worker : workers) worker.askForCores(1);
    EXPECT_TRUE(comesTrue([&] { return poolHolds(2); }));
    workers.front().unregister();
    EXPECT_TRUE(comesTrue([&] { return poolHolds(2); })) << "the third takes its place";
    workers.front().askForCores(1);
    for (Puppet& worker : workers) worker.unregister();
    EXPECT_TRUE(comesTrue([&] { return poolHolds(0); }));
    for (const Puppet& worker : workers) EXPECT_EQ(cpusetOf(worker.pid()), home);
    EXPECT_EQ(cpusetOf(master), home);
  }
  workers.clear();
  shell("systemctl stop pool");
  EXPECT_TRUE(eachGets({0, 0, 0}));
}

TEST_F(Machine, ExclusivitySurvivesWhatSystemdDoes) {
  ASSERT_TRUE(eachGets({1, 1, 1}));
  shell(R"(systemctl daemon-reload
    systemd-run --quiet --unit=in-new-slice --slice=new.slice sleep 600
    systemd-run --quiet --unit=beside-applications --slice=weft.slice sleep 600
    systemctl reload service)");
  EXPECT_TRUE(settleAt({1, 1, 1}));
  if (!onCgroupV2()) return;

  const auto repairs = status().repairs;
  shell("systemctl set-property --runtime new.slice AllowedCPUs=2-7");
  EXPECT_TRUE(comesTrue([&] { return status().repairs > repairs; }));
  EXPECT_TRUE(settleAt({1, 1, 1}));
  const pid_t sleeper = mainPidOf("in-new-slice");
  ASSERT_TRUE(eachGets({0, 0, 0}));
  EXPECT_TRUE(comesTrue([&] { return getAffinity(sleeper) == CpuList{2, 3, 4, 5, 6, 7}; }));
}

TEST_F(Machine, ATaskThatCannotBeConfinedIsReported) {
  ASSERT_TRUE(eachGets({1, 1, 1}));
  ChildProcess stray({"sleep", "600"});
  const std::string pid = std::to_string(stray.pid());
  if (onCgroupV2()) {
    writeText("/sys/fs/cgroup/cgroup.procs", pid);
    EXPECT_TRUE(comesTrue([&] { return warnsOf("task " + pid + " is in the root cgroup"); }));
  } else {
    writeText("/sys/fs/cgroup/cpuset/tasks", pid);
    EXPECT_TRUE(settleAt({1, 1, 1}));
    shell(
        "cd /sys/fs/cgroup/cpuset; mkdir engine; echo 0-7 >engine/cpuset.cpus\n"
        "echo 0 >engine/cpuset.mems; echo " +
        pid + " >engine/tasks");
    EXPECT_TRUE(comesTrue([] { return warnsOf("the tasks of the cpuset /engine may use CPU"); }));
  }
  stray.stop();
  EXPECT_TRUE(comesTrue([] { return status().warnings.empty(); }));
}

TEST_F(Machine, CpusGoOfflineAndComeBack) {
  const auto setOnline = [](int cpu, bool online) {
    writeText("/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/online", online ? "1" : "0");
  };
  ASSERT_TRUE(eachGets({3, 3, 1}));
  const int cpu = the->service->cores().back();
  setOnline(cpu, false);
  the->limited->ask(0);
  EXPECT_TRUE(settleAt({3, 3, 0}));
  EXPECT_FALSE(contains(the->service->cores(), cpu));
  setOnline(cpu, true);
  EXPECT_TRUE(eachGets({3, 3, 1}));

  // With no core granted, only the kernel's event can tell the arbiter.
  ASSERT_TRUE(eachGets({0, 0, 0}));
  ASSERT_TRUE(comesTrue([] { return status().unmanagedCpus == kAll; }));
  setOnline(3, false);
  EXPECT_TRUE(comesTrue([] { return status().unmanagedCpus == without(kAll, {3}); }));
  setOnline(3, true);
  EXPECT_TRUE(comesTrue([] { return getAffinity(the->tasksBefore.begin()->first) == kAll; }));
  expectBatchJobsOn(kAll);
}

TEST_F(Machine, ABadConfigurationFailsTheReloadAndAGoodOneSteersInterrupts) {
  ASSERT_TRUE(eachGets({2, 1, 1}));
  const pid_t daemon = mainPidOf("weft-arbiter");
  writeText(kConfigFile, "\nsteer = true\n");
  EXPECT_NE(attempt("systemctl reload weft-arbiter").status, 0);
  EXPECT_TRUE(soon([] {
    return mentions(shell("journalctl -q -p err -t weft-arbiter"), kConfigFile + ":2: unknown key");
  }));
  EXPECT_TRUE(hold({2, 1, 1}));

  // The serial port's, which unlike a disk's the kernel does not place itself.
  const auto serialPort = [] { return interruptAffinities().at("3"); };
  const CpuList before = serialPort();
  configure("steer_interrupts = true\nreserved_cpus = '0,4'");
  EXPECT_TRUE(comesTrue([] { return status().reservedCpus == CpuList{0, 4}; }));
  EXPECT_TRUE(settleAt({2, 1, 1}));
  EXPECT_TRUE(comesTrue([&] { return serialPort() == common(before, status().unmanagedCpus); }));
  EXPECT_NE(serialPort(), before);
  ASSERT_TRUE(eachGets({0, 0, 0}));
  EXPECT_TRUE(comesTrue([&] { return serialPort() == before; }));
  EXPECT_EQ(mainPidOf("weft-arbiter"), daemon);
}

// A restart takes seconds here, so by default only some steps are tried: see docs/arbiter.md.
TEST_F(Machine, AKillDuringAGrantCostsNoRequestAndNoCleanUp) {
  const char* given = std::getenv("WEFT_KILL_STRIDE");
  const int stride = given != nullptr ? std::stoi(given) : 100;
  ASSERT_TRUE(eachGets({0, 1, 0}));
  const testbed::Memcached server(
      {.launcher = {"systemd-run", "--quiet", "--scope", "--slice=weft.slice", "-p",
                    "Delegate=cpuset", program("weft"), "run", "--min_cores=1", "--"},
       .arguments = {"-t", "2"}});
  testbed::LoadGenerator load(server.port(), {.connections = 4, .keys = 20, .patience = 120s});
  load.preload();
  load.start({{20, 1h}});
  const auto allAreBack = [&] {
    const auto now = status().apps;
    return now.size() == 4 && the->service->cores().empty() && the->login->cores().size() == 1 &&
           std::ranges::any_of(
               now, [&](auto& app) { return app.pid == server.pid() && !app.cpus.empty(); });
  };

  // Step 1 comes after the first cpuset has shrunk.
  for (int step = stride > 1 ? 1 : 0;; step += stride) {
    ASSERT_TRUE(comesTrue(allAreBack)) << "before step " << step;
    const Tripwire wire(mainPidOf("weft-arbiter"), step, {SYS_pwrite64, SYS_futex});
    the->service->ask(1);
    ASSERT_TRUE(comesTrue([&] { return wire.over() || !the->service->cores().empty(); }));
    the->service->ask(0);
    if (!wire.fired()) {
      EXPECT_GT(step, 1);
      break;
    }
    ASSERT_TRUE(comesTrue([] { return the->login->cores().empty(); }));
  }
  const testbed::LoadResult result = load.stop();
  EXPECT_GT(result.correct(), 0u);
  EXPECT_EQ(result.wrong + result.missing, 0u) << result.firstProblem;
}

TEST_F(Machine, AnApplicationRestartsWithItsUnit) {
  ASSERT_TRUE(eachGets({2, 2, 2}));
  const pid_t before = (*the->limited)->pid;
  shell("systemctl restart limited");
  EXPECT_TRUE(comesTrue([&] { return (*the->limited)->pid != before; }));
  EXPECT_TRUE(soon([] { return hold({2, 2, 2}); }));
}

TEST_F(Machine, AStopLeavesEveryProcessTheCpusThatItHad) {
  ASSERT_TRUE(eachGets({2, 1, 1}));
  shell("systemctl stop weft-arbiter");
  EXPECT_EQ(shell("systemctl show --value -p Result weft-arbiter"), "success");
  for (const auto& [tid, task] : sampleTasks()) {
    const auto before = the->tasksBefore.find(tid);
    // The batch jobs keep pinning themselves, and the new slice has a setting of its own.
    if (task.pid == the->systemJob->pid || task.pid == the->userJob->pid) continue;
    if (mentions(cpusetOf(tid), "new.slice")) continue;
    EXPECT_EQ(task.allowed, before != the->tasksBefore.end() ? before->second.allowed : kAll)
        << task.name;
  }
  expectBatchJobsOn(kAll);
  EXPECT_EQ(interruptAffinities(), the->interruptsBefore);
  EXPECT_EQ(shell("find /sys/fs/cgroup -ignore_readdir_race -name 'app-[0-9]*' -o -name others -o "
                  "-name weft"),
            "");
  EXPECT_EQ(shell("find /run/weft -mindepth 1"), "");

  shell("systemctl start weft-arbiter");
  EXPECT_TRUE(settleAt({2, 1, 1}));
}

TEST_F(Machine, ALogoutEndsWhatWasStartedFromTheShell) {
  ASSERT_TRUE(eachGets({0, 1, 0}));
  shell("loginctl terminate-user alice");
  EXPECT_TRUE(
      comesTrue([] { return status().apps.size() == 2 && status().unmanagedCpus == kAll; }));
  for (auto& thread : (*the->login)->threads) thread.granted = -1;
}

TEST_F(Machine, ItGovernsWithoutSystemdToo) {
  shell("systemctl stop weft-arbiter");
  const std::string home = cpusetOf((*the->service)->pid);
  // The arbiter would also know systemd by its cgroup.
  if (onCgroupV2()) writeText("/sys/fs/cgroup/cgroup.procs", "1");
  ChildProcess daemon({"unshare", "--mount", "sh", "-c",
                       "mount -t tmpfs none /run/systemd && exec weft-arbiter --machine"});
  the->service->ask(2);
  EXPECT_TRUE(comesTrue([] { return the->service->cores().size() == 2; })) << daemon.errors();
  EXPECT_TRUE(soon(coresAreExclusive));
  EXPECT_TRUE(cpusetOf((*the->service)->pid)
                  .starts_with(onCgroupV2() ? "/weft.slice/service.service/app-" : "/weft/app-"));
  EXPECT_EQ(cpusetOf(1), "/weft/unmanaged");
  EXPECT_EQ(daemon.stop(), 0);
  // systemd removes its own cgroup too when that is empty.
  if (onCgroupV2())
    shell("cd /sys/fs/cgroup; mkdir -p init.scope; echo 1 >init.scope/cgroup.procs");
  EXPECT_EQ(cpusetOf((*the->service)->pid), home);
  EXPECT_EQ(getAffinity(1), kAll);
}

}  // namespace
}  // namespace weft::arbiter
