// What the arbiter leaves to the machine's other users: their limits, their containers and their
// CPU settings. Each case starts an arbiter of its own. They adapt to isolcpus= and nohz_full=.
#include <filesystem>

#include "machine.h"
#include "support/files.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

using support::formatCpuList;

const std::string kCgroups = "/sys/fs/cgroup";
// With no more privileges than its unit gives it.
const CommandLine kArbiter = {"setpriv", "--bounding-set=-all,+sys_nice,+dac_override,+chown",
                              "weft-arbiter"};

std::string read(const std::string& path) {
  return std::string(support::trim(support::readFile(path).value_or("")));
}

CpuList cpusIn(const std::string& path) {
  return support::parseCpuList(read(path)).value_or(CpuList{});
}

class Neighbours : public testing::Test {
 protected:
  // A probe that naps on its cores, which spares the emulator.
  struct App : Probe {
    explicit App(const Board::Setup& setup = {.threads = 7}) : Probe(setup) {
      (*this)->rests = true;
    }
    bool starts() const {
      return comesTrue([&] { return (*this)->pid != 0; });
    }
  };

  // A process that only has an affinity.
  struct Sleeper : ChildProcess {
    explicit Sleeper(const CommandLine& launcher = {})
        : ChildProcess(launcher + CommandLine{"sleep", "600"}) {
      EXPECT_TRUE(comesTrue([&] { return read("/proc/" + id() + "/comm") == "sleep"; }));
    }
    std::string id() const { return std::to_string(pid()); }
    CpuList cpus() const { return getAffinity(pid()); }
  };

  void SetUp() override {
    ASSERT_NE(std::getenv("WEFT_GUEST"), nullptr) << "this takes over the machine; use run-guest";
  }

  void TearDown() override {
    if (HasFailure() && arbiter) std::puts(arbiter->errors().c_str());
    arbiter.reset();
    restore();
    EXPECT_EQ(
        shell("find " + kCgroups +
              " -ignore_readdir_race -name 'app-[0-9]*' -o -name others -o -name 'unmanaged*'"),
        "");
  }

  void start(const std::string& settings = "") {
    writeText(directory.file("config"), settings);
    arbiter.emplace(kArbiter + CommandLine{governed, "--config=" + directory.file("config")});
    ASSERT_TRUE(comesTrue([] { return statusAt(kDefaultSocket).has_value(); }))
        << arbiter->errors();
  }

  void restore() const {
    EXPECT_EQ(ChildProcess(kArbiter + CommandLine{governed, "--restore"}).wait(60s), 0);
  }

  // The arbiter answers only once every cpuset has followed.
  static bool gets(App& app, std::size_t cores, const CpuList& usable) {
    app.ask(cores);
    return comesTrue([&] {
      return app.cores().size() == cores &&
             queryStatus(kDefaultSocket).unmanagedCpus == without(usable, app.cores());
    });
  }

  static CommandLine inScope(const std::string& unit, const CommandLine& options = {}) {
    return CommandLine{"systemd-run", "--quiet", "--collect", "--scope", "--unit=" + unit} +
           options;
  }

  const CpuList isolated = cpusIn("/sys/devices/system/cpu/isolated");
  const CpuList housekeeping = without(kAll, isolated);
  std::string governed = "--machine";
  testbed::TemporaryDirectory directory;
  std::optional<ChildProcess> arbiter;
};

// This comes first, because a cgroup with tasks keeps a list of CPUs once it has had one.
TEST_F(Neighbours, PartitionsKeepTheirCpus) {
  const bool isV2 = onCgroupV2();
  const std::string root = isV2 ? kCgroups : kCgroups + "/cpuset";
  const std::string kind = isV2 ? "/cpuset.cpus.partition" : "/cpuset.cpu_exclusive";
  const std::string valid = isV2 ? "root" : "1";
  const auto partition = [&](const std::string& group, const std::string& cpus) {
    std::filesystem::create_directory(root + group);
    writeText(root + group + "/cpuset.cpus", cpus);
    writeText(root + group + kind, valid);
  };
  // The test's own changes widen every thread.
  const auto keepAllOffIsolated = [&] {
    for (const auto& [tid, task] : sampleTasks()) {
      if (!common(task.allowed, isolated).empty()) support::setAffinity(housekeeping, tid);
    }
  };
  if (isV2) writeText(root + "/cgroup.subtree_control", "+cpuset");
  partition("/early", "5");
  keepAllOffIsolated();
  CpuList usable = without(housekeeping, {5});
  start();
  App app;
  ChildProcess process(inScope("partitions") + app.command());
  ASSERT_TRUE(app.starts()) << process.errors();
  EXPECT_TRUE(gets(app, usable.size() - 1, usable));
  EXPECT_TRUE(gets(app, 0, usable));
  EXPECT_EQ(read(root + "/early" + kind), valid);
  EXPECT_EQ(getAffinity(1), usable);

  if (isV2) {
    partition("/late", "4");
    usable = without(usable, {4});
    EXPECT_TRUE(comesTrue([&] { return read(root + "/late" + kind) == valid; }));
    EXPECT_TRUE(gets(app, usable.size() - 1, usable));
  }
  EXPECT_EQ(arbiter->stop(), 0);
  EXPECT_EQ(getAffinity(1), usable);
  for (const char* group : {"/early", "/late"}) {
    const std::string folder = root + group;
    if (!std::filesystem::exists(folder)) continue;
    EXPECT_EQ(read(folder + kind), valid) << group;
    writeText(folder + kind, isV2 ? "member" : "0");
    std::filesystem::remove(folder);
  }
  if (!isV2) return;
  // This drops every list.
  writeText(root + "/cgroup.subtree_control", "-cpuset");
  keepAllOffIsolated();
}

TEST_F(Neighbours, AffinitiesHoldWhileCoresComeAndGoAndAfterAKill) {
  const Sleeper plain;
  std::optional<Sleeper> onIsolated;
  if (!isolated.empty()) onIsolated.emplace(CommandLine{"taskset", "-c", formatCpuList(isolated)});
  start("reserved_cpus = '0-1'");
  const CpuList pin = {1, 4};
  const Sleeper pinned({"taskset", "-c", formatCpuList(pin)});
  const auto expectAllWithin = [&](const CpuList& cpus) {
    EXPECT_EQ(plain.cpus(), cpus);
    EXPECT_EQ(getAffinity(1), cpus);
    EXPECT_EQ(pinned.cpus(), common(pin, cpus));
    EXPECT_EQ(onIsolated ? onIsolated->cpus() : CpuList{}, isolated);
  };

  App app;
  ChildProcess process(inScope("affinities") + app.command());
  ASSERT_TRUE(app.starts()) << process.errors();
  const std::size_t most = housekeeping.size() - 2;
  for (const std::size_t cores : {most, std::size_t{0}, most - 1}) {
    ASSERT_TRUE(gets(app, cores, housekeeping));
    expectAllWithin(without(housekeeping, app.cores()));
    EXPECT_EQ(getAffinity(app->pid), plain.cpus());
    EXPECT_EQ(getAffinity(arbiter->pid()), (CpuList{0, 1}));
  }

  ASSERT_TRUE(gets(app, 0, housekeeping));
  const Sleeper late(inScope("late"));
  arbiter->stop(SIGKILL);
  restore();
  EXPECT_EQ(late.cpus(), housekeeping);
  expectAllWithin(housekeeping);
  EXPECT_EQ(getAffinity(app->pid), housekeeping);
  EXPECT_EQ(getAffinity(app->threads[0].tid), housekeeping);

  start();
  ChildProcess narrow(inScope("narrow") + CommandLine{"taskset", "-c", "0-3", "dedicated_cores"});
  EXPECT_NE(narrow.wait(60s), 0);
  EXPECT_TRUE(mentions(narrow.errors(), "affinity leaves out CPU"));
}

TEST_F(Neighbours, ARunawayIsSeenOnACpuWithoutTicks) {
  const CpuList tickless = without(cpusIn("/sys/devices/system/cpu/nohz_full"), isolated);
  ASSERT_EQ(tickless.size(), 1u) << "boot with one such CPU";
  const CpuList others = without(housekeeping, tickless);
  start("reserved_cpus = '" + formatCpuList(others) + "'");
  App app({.threads = 1});
  ChildProcess process(inScope("runaway") + app.command());
  ASSERT_TRUE(app.starts()) << process.errors();
  app->rests = false;
  app.ask(kOneLentCore);
  const auto isEmptied = [&] { return queryStatus(kDefaultSocket).unmanagedCpus == others; };
  ASSERT_TRUE(comesTrue(isEmptied));
  // The kernel's figures can stand still for a second.
  EXPECT_FALSE(eventually([&] { return std::this_thread::sleep_for(50ms), !isEmptied(); }, 2s));
  EXPECT_TRUE(getsWindows(app->threads[0].tid));
}

using NeighboursOnV2 = Neighbours;

TEST_F(NeighboursOnV2, UnderAScopeAUnitKeepsItsProcesses) {
  governed = "--scope=trial";
  start();
  App app;
  App batch({.batch = true});
  const auto quoted = [](const Probe& probe) {
    return probe.command()[0] + " " + probe.command()[1];
  };
  shell(
      "systemd-run --quiet --collect --unit=plain -p TasksMax=30 -p ExecReload=true sh -c 'trap "
      "wait TERM; " +
      quoted(app) + " & weft batch -- " + quoted(batch) + " & wait'");
  ASSERT_TRUE(app.starts() && batch.starts());
  ASSERT_TRUE(gets(app, 1, housekeeping));
  const std::string home = "/system.slice/plain.service";
  shell("systemctl daemon-reload; systemctl reload plain");
  EXPECT_TRUE(cpusetOf(app->threads[0].tid).starts_with(home + "/app-"));
  EXPECT_EQ(cpusetOf(batch->pid), home + "/unmanaged-trial");
  EXPECT_EQ(cpusetOf(mainPidOf("plain")), home);
  // Before Linux 6.2, a new unit starts with the isolated CPUs in its affinity.
  EXPECT_EQ(without(getAffinity(batch->pid), isolated), without(housekeeping, app.cores()));
  EXPECT_GE(std::stoi(read(kCgroups + home + "/pids.current")), 10);

  ::kill(batch->pid, SIGKILL);
  EXPECT_TRUE(
      comesTrue([&] { return !std::filesystem::exists(kCgroups + home + "/unmanaged-trial"); }));
  shell("systemctl stop plain");
  EXPECT_TRUE(comesTrue([] { return queryStatus(kDefaultSocket).apps.empty(); }));
  EXPECT_TRUE(comesTrue([&] { return !std::filesystem::exists(kCgroups + home); }));
}

// The cgroups are those of a rootless container: they belong to its user.
TEST_F(NeighboursOnV2, AUserCanStillEnterAndKillItsOwnCgroup) {
  start();
  const std::string scope = kCgroups + "/system.slice/rootless.scope";
  App app;
  ChildProcess process(inScope("rootless", {"-p", "Delegate=yes"}) +
                       CommandLine{"sh", "-ec", "cd " + scope + R"(; mkdir container engine
                         echo $$ >container/cgroup.procs; chown -R nobody .; exec "$@")",
                                   "sh"} +
                       app.command());
  ASSERT_TRUE(app.starts()) << process.errors();
  ASSERT_TRUE(gets(app, 1, housekeeping));
  const std::string asUser = "setpriv --reuid=nobody sh -ec ";
  const std::string enter = "'echo $$ >" + kCgroups + cpusetOf(app->pid) + "/cgroup.procs'";
  EXPECT_NE(attempt(asUser + enter).status, 0) << "only from within the user's own cgroups";
  // This would pull the holder off its core.
  EXPECT_NE(attempt("setpriv --reuid=daemon sh -ec 'echo " + std::to_string(app->pid) + " >" +
                    kCgroups + cpusetOf(app->pid) + "/cgroup.procs'")
                .status,
            0);
  shell("echo $$ >" + scope + "/engine/cgroup.procs; " + asUser + enter);
  shell(asUser + "'echo 1 >" + scope + "/container/cgroup.kill'");
  EXPECT_EQ(process.wait(60s), 128 + SIGKILL);
}

TEST_F(NeighboursOnV2, AnArbiterInAnotherCgroupNamespaceSaysSo) {
  EXPECT_TRUE(mentions(attempt("unshare --cgroup weft-arbiter --machine").text, "nsenter"));
}

// A container of runc's or crun's, in a pod's slice. It shares the machine's PID namespace, in
// which case the runtime must find its processes through its cgroup.
class Pod : public Neighbours, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Neighbours::SetUp();
    start();
    shell("cd " + directory.path() +
          "; mkdir -p root/dev; for f in bin lib lib64; do ln -s usr/$f root; done");
    std::string mounts = R"({"destination": "/proc", "type": "proc", "source": "proc"})";
    for (const std::string folder : {"/usr", "/tmp", "/run/weft"}) {
      mounts.append(R"(, {"destination": ")").append(folder);
      mounts.append(R"(", "source": ")").append(folder);
      mounts.append(R"(", "type": "bind", "options": ["rbind"]})");
    }
    writeText(directory.file("config.json"),
              R"({"ociVersion": "1.0.2", "root": {"path": "root"}, "mounts": [)" + mounts + R"(],
      "process": {"cwd": "/", "user": {"uid": 0, "gid": 0}, "env": ["PATH=/usr/bin"], "args": [")" +
                  app.command()[0] + R"(", ")" + app.command()[1] + R"("]},
      "linux": {"namespaces": [{"type": "mount"}], "resources": {"memory": {"limit": 50000000}},
                "cgroupsPath": "kubepods-burstable-pod1.slice:cri:cache"}})");
    shell(runtime + " run --detach --bundle " + directory.path() + " cache </dev/null >" +
          directory.file("log") + " 2>&1 || { cat " + directory.file("log") + "; false; }");
    ASSERT_TRUE(app.starts()) << read(directory.file("log"));
    ASSERT_TRUE(gets(app, 1, housekeeping));
    const std::string rest = kCgroups + cpusetOf(app->pid);
    home = rest.substr(0, rest.find("/app-"));
  }

  void TearDown() override {
    if (HasFailure()) attempt(runtime + " delete --force cache");
    Neighbours::TearDown();
  }

  bool isRemoved() const {
    return comesTrue([&] { return attempt(runtime + " delete --force cache").status == 0; }) &&
           comesTrue([&] { return !std::filesystem::exists(home); });
  }

  const std::string runtime = GetParam() + std::string(" --systemd-cgroup");
  App app{{.threads = 1}};
  // The container's cgroup.
  std::string home;
};

INSTANTIATE_TEST_SUITE_P(OnV2, Pod, testing::Values("runc", "crun"),
                         [](const auto& test) { return test.param; });

TEST_P(Pod, ProbesAndNewPodsStayOffItsCoreAndItEndsThoughAChildLives) {
  const std::string allowed =
      shell(runtime + " exec cache grep Cpus_allowed_list /proc/self/status");
  const auto probe = support::parseCpuList(allowed.substr(allowed.find(':') + 1));
  EXPECT_EQ(without(probe.value_or(kAll), isolated), without(housekeeping, app.cores())) << allowed;

  const Sleeper newPod(inScope("batch", {"--slice=kubepods-burstable-pod2.slice"}));
  EXPECT_TRUE(comesTrue([&] { return common(newPod.cpus(), app.cores()).empty(); }));
  EXPECT_TRUE(comesTrue([] { return queryStatus(kDefaultSocket).warnings.empty(); }));

  app->forks = true;
  ASSERT_TRUE(comesTrue([&] { return app->child > 0; }));
  ::kill(app->pid, SIGKILL);
  EXPECT_TRUE(isRemoved());
}

TEST_P(Pod, IsKilledAtItsMemoryLimitAndRemovedWhileTheArbiterIsDead) {
  app->forks = true;
  ASSERT_TRUE(comesTrue([&] { return app->child > 0; }));
  arbiter->stop(SIGKILL);
  writeText(home + "/memory.oom.group", "1");
  attempt(runtime + " exec cache tail /dev/zero");
  EXPECT_TRUE(comesTrue([&] { return !mentions(read(home + "/cgroup.events"), "populated 1"); }));
  EXPECT_TRUE(isRemoved());
}

}  // namespace
}  // namespace weft::arbiter
