// Each finding of `weft doctor`, on a made-up file system.
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "doctor/findings.h"
#include "doctor/findings_json.h"
#include "run_program.h"
#include "support/words.h"
#include "testbed/temporary_directory.h"

namespace weft::cli {
namespace {

using support::split;
using Level = Finding::Level;
using Membership = Machine::Membership;

constexpr const char* kV2 = "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
constexpr const char* kClock = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

// Starts as a healthy machine with systemd on v2, seen from a login session of a member of weft.
class Doctor : public testing::Test {
 protected:
  Doctor() {
    put("/proc/sys/kernel/osrelease", "6.12.9+bpo-amd64");
    put("/proc/self/mountinfo", kV2);
    put("/proc/self/cgroup", "0::/user.slice/session-1.scope");
    put("/sys/devices/system/cpu/online", "0-7");
    put(kClock, "tsc");
    put("/run/systemd/system/.keep", "");
    put("/lib/systemd/system/cache.service", "[Service]\nSlice=weft.slice\nDelegate=memory cpuset");
    put("/cg/cgroup.controllers", "cpuset cpu io");
    put("/cg/user.slice/cpu.max", "max 100000");
  }

  void put(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = machine.root + path;
    create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  }

  void useV1() const {
    put("/proc/self/mountinfo", std::string(kV2) +
                                    "31 24 0:27 / /v1/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                                    "32 24 0:28 / /v1/cpuset rw - cgroup cgroup rw,cpuset");
    put("/proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/job/step\n0::/elsewhere");
  }

  void stopArbiter(int socketError = ENOENT) {
    machine.arbiter = {.error = "no arbiter answers; start it"};
    machine.socketError = socketError;
  }

  // A line for each warning and failure.
  std::string problems() const {
    std::string text;
    for (const Finding& finding : examine(machine)) {
      EXPECT_EQ(finding.remedy.empty(), finding.level == Level::kOk) << finding.text;
      if (finding.level == Level::kOk) continue;
      text.append(finding.level == Level::kFailure ? "FAIL " : "WARN ").append(finding.topic);
      text.append(": ").append(finding.text).append(" => ").append(finding.remedy).append("\n");
    }
    return text;
  }

  // Whether some problem starts with `start`, and has `remedy` in it.
  testing::AssertionResult finds(const std::string& start, const std::string& remedy) const {
    for (const std::string& line : split(problems(), "\n")) {
      if (line.starts_with(start)) return test::contains(line, remedy);
    }
    return testing::AssertionFailure() << "it finds only:\n" << problems();
  }

  testbed::TemporaryDirectory directory;
  Machine machine{
      .root = directory.path(),
      .uid = 1000,
      .membership = Membership::kMember,
      .socket = "/made/up.sock",
      .arbiter = {.status = arbiter::Status{.reservedCpus = {0, 1}, .cgroupVersion = 2}}};
};

TEST_F(Doctor, FindsNothingOnAHealthyMachineOfEitherVersion) {
  EXPECT_EQ(problems(), "");
  EXPECT_EQ(examine(machine).size(), 11u);
  machine.socket = "";
  stopArbiter();
  EXPECT_EQ(problems(), "");
  useV1();
  EXPECT_EQ(problems(), "");
}

TEST_F(Doctor, SaysWhatIsMissingFromAnEmptyTree) {
  machine.root += "/empty";
  stopArbiter();
  EXPECT_TRUE(finds("FAIL kernel: /proc", "mount -t proc"));
  EXPECT_TRUE(finds("FAIL cpus: /sys", "mount -t sysfs"));
  EXPECT_TRUE(finds("WARN clock: the clock source is unknown", "readable"));
  EXPECT_TRUE(finds("FAIL cgroups: no hierarchy", "mount -t cgroup2"));
  EXPECT_TRUE(finds("WARN arbiter: none runs", "weft-arbiter --machine"));
}

TEST_F(Doctor, ChecksTheKernelAndTheCpus) {
  put("/proc/sys/kernel/osrelease", "5.10.0-28");
  EXPECT_EQ(split(problems(), "\n").size(), 1u);
  EXPECT_TRUE(finds("WARN io_uring: it can lose events", "6.1"));
  put("/proc/sys/kernel/osrelease", "4.19.0");
  EXPECT_TRUE(finds("FAIL kernel: Linux 4.19.0", "5.3"));
  put("/sys/devices/system/cpu/online", "0");
  EXPECT_TRUE(finds("FAIL cpus: the only CPU", "second CPU"));
}

TEST_F(Doctor, ChecksTheClock) {
  put(kClock, "hpet");
  EXPECT_TRUE(finds("WARN clock: the clock source hpet", "dmesg"));
  put("/sys/devices/system/clocksource/clocksource0/available_clocksource", "tsc hpet ");
  EXPECT_TRUE(finds("WARN clock", "echo tsc"));
}

TEST_F(Doctor, TellsWhyIoUringIsRefused) {
  machine.ioUringError = ENOMEM;
  EXPECT_TRUE(finds("WARN io_uring: there is no memory", "LimitMEMLOCK"));
  machine.ioUringError = EPERM;
  EXPECT_TRUE(finds("WARN io_uring: it is refused", "system calls"));
  put("/proc/sys/kernel/io_uring_disabled", "2");
  EXPECT_TRUE(finds("WARN io_uring: kernel.io_uring_disabled", "sysctl"));
}

TEST_F(Doctor, ChecksTheHierarchyUnlessAnArbiterProvesIt) {
  put("/cg/cgroup.controllers", "cpu io");
  EXPECT_EQ(problems(), "");
  stopArbiter();
  EXPECT_TRUE(finds("FAIL cgroups: the v2 hierarchy at /cg has no cpuset", "CONFIG_CPUSETS"));
  put("/cg/cgroup.type", "domain");
  EXPECT_TRUE(finds("FAIL cgroups: the v2 hierarchy", "delegate cpuset to this container"));
  put("/cg/cgroup.controllers", "cpuset");
  put("/cg/cgroup.procs", "1");
  EXPECT_TRUE(finds("FAIL cgroups: this container's root cgroup has processes", "child cgroup"));
  put("/proc/self/mountinfo", "30 24 0:26 / /cg ro,nosuid - cgroup2 cgroup rw");
  EXPECT_TRUE(finds("FAIL cgroups: /cg is read-only", "read-write"));
}

TEST_F(Doctor, ChecksDelegation) {
  put("/etc/systemd/system/cache.service.d/local.conf", "[Service]\nDelegate=\nDelegate=memory");
  EXPECT_TRUE(finds("WARN delegation: cache.service", "Delegate=cpuset"));
  put("/proc/self/cgroup", "0::/system.slice/cron.service");
  EXPECT_TRUE(
      finds("WARN delegation: the arbiter refuses applications started here, in "
            "/system.slice/cron.service",
            "Slice=weft.slice"));
  machine.arbiter.status->scope = "trial";
  EXPECT_EQ(problems(), "");
}

TEST_F(Doctor, FindsQuotasAboveItselfAndInTheSlice) {
  put("/cg/user.slice/cpu.max", "150000 100000");
  EXPECT_TRUE(finds("WARN quota: /cg/user.slice has a quota of 150%", "CPUQuota="));
  put("/cg/weft.slice/a\033.service/cpu.max", "5000 10000");
  EXPECT_TRUE(finds("WARN quota: /cg/weft.slice/a\\x1b.service has a quota of 50%", "--max_cores"));

  useV1();
  put("/v1/cpu/job/cpu.cfs_period_us", "100000");
  put("/v1/cpu/job/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(problems(), "");
  put("/v1/cpu/job/cpu.cfs_quota_us", "200000");
  EXPECT_TRUE(finds("WARN quota: /v1/cpu/job has a quota of 200%", "CPU limit"));
  put("/v1/cpu/job/step/cpu.rt_runtime_us", "0");
  EXPECT_TRUE(
      finds("WARN quota: this cgroup has no real-time budget", "/job/step/cpu.rt_runtime_us"));
}

TEST_F(Doctor, FindsKubeletsStaticCpuManager) {
  put("/var/lib/kubelet/pods/.keep", "");
  EXPECT_TRUE(finds("WARN other owners: this user cannot read", "as root"));
  put("/var/lib/kubelet/config.yaml", "# cpuManagerPolicy: static\ncpuManagerPolicy: none");
  EXPECT_EQ(problems(), "");
  put("/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\ncpuManagerPolicy: \"static\"");
  EXPECT_TRUE(finds("FAIL other owners: kubelet's static", "cpuManagerPolicy: none"));
  // The state says what is in force.
  put("/var/lib/kubelet/cpu_manager_state", R"({"policyName":"none","defaultCpuSet":""})");
  EXPECT_EQ(problems(), "");
  put("/var/lib/kubelet/cpu_manager_state", R"({"policyName":"static","defaultCpuSet":"0-7"})");
  EXPECT_TRUE(finds("FAIL other owners: kubelet's static", "cpu_manager_state"));
}

TEST_F(Doctor, FindsAllowedCpusAsSystemdWouldApplyIt) {
  put("/lib/systemd/system/db.service", "[Service]\n#AllowedCPUs=5\nAllowedCPUs=0 1");
  ::mkfifo((machine.root + "/lib/systemd/system/pipe.service").c_str(), 0600);
  EXPECT_EQ(problems(), "") << "those are reserved";
  put("/lib/systemd/system/db.service.d/cpus.conf", "[Service]\nAllowedCPUs = 1-3");
  EXPECT_TRUE(finds("WARN other owners: db.service has AllowedCPUs=1-3", "reserved_cpus"));
  put("/etc/systemd/system/db.service.d/cpus.conf", "[Service]\nAllowedCPUs=");
  EXPECT_EQ(problems(), "");

  put("/etc/systemd/system.control/weft.slice.d/50-AllowedCPUs.conf", "[Slice]\nAllowedCPUs=0-1");
  EXPECT_TRUE(finds("FAIL other owners: weft.slice has", "systemctl cat weft.slice"));
  put("/run/systemd/system/cache.service.d/a.conf", "[Service]\nAllowedCPUs=2-7");
  EXPECT_TRUE(finds("FAIL other owners: cache.service has", "remove that setting"));
}

TEST_F(Doctor, FindsCpusetsThatTheArbiterCannotNarrow) {
  put("/cg/rt/cpuset.cpus", "6-7");
  put("/cg/rt/cpuset.cpus.partition", "member");
  EXPECT_EQ(problems(), "");
  put("/cg/rt/cpuset.cpus.partition", "isolated");
  EXPECT_TRUE(finds("WARN other owners: the cpuset partition /rt has", "reserved_cpus"));

  useV1();
  for (const std::string group : {"weft/unmanaged", "docker/a", "docker/b", "quiet"}) {
    put("/v1/cpuset/" + group + "/tasks", "77");
    put("/v1/cpuset/" + group + "/cpuset.cpus", group == "quiet" ? "0" : "0-7");
  }
  EXPECT_TRUE(finds("WARN other owners: the cpuset /docker/a (and 1 more)", "confine it"));
}

TEST_F(Doctor, TellsAUserHowToBeAdmitted) {
  stopArbiter(EACCES);
  EXPECT_TRUE(finds("FAIL permissions: the socket is closed", "reload the arbiter"));
  machine.membership = Membership::kAtNextLogin;
  EXPECT_TRUE(finds("FAIL permissions: user 1000 joined", "log in again"));
  machine.membership = Membership::kOutside;
  EXPECT_TRUE(finds("FAIL permissions: user 1000 is not in the group", "usermod -aG weft"));
  machine.membership = Membership::kNoSuchGroup;
  stopArbiter();
  EXPECT_TRUE(finds("WARN permissions: there is no group weft", "groupadd"));
}

TEST_F(Doctor, PassesOnWhatTheArbiterSaysOrThatItIsAway) {
  machine.arbiter.status->warnings = {"task 5 is in the root cgroup"};
  EXPECT_TRUE(finds("WARN arbiter: granted cores are not exclusive: task 5", "CPUs, 0-1"));
  stopArbiter();
  EXPECT_TRUE(finds("WARN arbiter: none runs", "systemctl enable --now weft-arbiter"));
  machine.socketWasNamed = true;
  EXPECT_TRUE(finds("FAIL arbiter: no arbiter answers =>", "start it"));
}

TEST_F(Doctor, NamesEachServerThatGetsNothingOnce) {
  using arbiter::State;
  const auto add = [&](std::uint64_t group, State state, const char* unit, const char* reason) {
    auto& app = machine.arbiter.status->apps.emplace_back();
    app.pid = static_cast<pid_t>(machine.arbiter.status->apps.size());
    app.name = "server";
    app.group = group;
    app.state = state;
    app.unit = unit;
    app.stateReason = reason;
  };
  add(1, State::kHosted, "cache.service", "");
  add(2, State::kUnhosted, "web.service", "it is off; run weft on");
  add(2, State::kUnhosted, "web.service", "it is off; run weft on");
  add(3, State::kNoCores, "", "its user may have none");
  add(1, State::kUnhosted, "cache.service", "this master serves nothing");
  EXPECT_EQ(problems(),
            "WARN servers: web.service (pid 2) is unhosted: it is off => run weft on\n"
            "WARN servers: server (pid 4) is no-cores: its user may have none => see the server's "
            "log, and `weft status`\n");
}

// Starts as a healthy Kubernetes node, seen by `kubectl exec` in the arbiter's pod.
class DoctorInPod : public Doctor {
 protected:
  DoctorInPod() {
    machine.uid = 0;
    machine.membership = Membership::kNoSuchGroup;
    machine.ioUringError = EPERM;
    machine.askForVersion = [this](const std::string& node, const std::string& program) {
      return machine.read(node + program);
    };
    std::filesystem::remove_all(machine.root + "/run/systemd");
    put("/proc/self/cgroup", "0::/");
    put("/cg/kubepods.slice/batch.slice/cpu.max", "50000 100000");
    put("/proc/1/root/var/lib/kubelet/cpu_manager_state", R"({"policyName":"none"})");
    put("/var/lib/weft/allocations/pod-1.toml", "namespace = 'shop'\npod = 'cache-0'");
  }

  // Adds a process to the one container that has an allocation.
  void addProcess(pid_t pid, pid_t parent, const std::string& libraries) const {
    const std::string folder = "/proc/" + std::to_string(pid);
    put(folder + "/root/run/weft/libweft-preload.so", "");
    put(folder + "/mountinfo",
        "700 600 0:50 / / rw - overlay overlay rw\n"
        "701 700 8:1 /lib/weft/allocations/pod-1 /run/weft ro - ext4 /dev/sda1 rw");
    put(folder + "/status", "Name:\tserver\nPPid:\t" + std::to_string(parent));
    put(folder + "/comm", "ser\033ver");
    put(folder + "/maps", "/usr/bin/server\n" + libraries);
  }

  static constexpr const char* kBoth =
      "/run/weft/libweft-preload.so\n/run/weft/libweft-container.so";
};

TEST_F(DoctorInPod, RaisesNoFalseAlarm) {
  EXPECT_EQ(problems(), "");
  // A statically linked init, and the server that it has started.
  addProcess(20, 2, "");
  addProcess(21, 20, kBoth);
  EXPECT_EQ(problems(), "");
  // A statically linked probe beside a server that the arbiter knows.
  addProcess(30, 2, "");
  machine.arbiter.status->apps.push_back({.pid = 21, .state = arbiter::State::kHosted});
  EXPECT_EQ(problems(), "");
}

TEST_F(DoctorInPod, FindsTheNodesStaticCpuManager) {
  put("/proc/1/root/var/lib/kubelet/cpu_manager_state", R"({"policyName":"static"})");
  EXPECT_TRUE(finds("FAIL other owners: kubelet's static", "remove /var/lib/kubelet/cpu_manager"));
}

TEST_F(DoctorInPod, NamesThePodThatHasACpuLimit) {
  machine.arbiter.status->apps.push_back({.pid = 21,
                                          .name = "redis",
                                          .state = arbiter::State::kNoCores,
                                          .stateReason = "it has a CPU limit; remove that",
                                          .unit = "cri-containerd-0123.scope",
                                          .allocation = "pod-1",
                                          .labels = {"shop", "cache-0", "cache"}});
  EXPECT_EQ(problems(),
            "WARN servers: redis (pid 21) in the pod shop/cache-0 is no-cores: it has a CPU limit "
            "=> remove that\n");
}

TEST_F(DoctorInPod, TellsWhyAnImageDoesNotLoadTheLibrary) {
  const std::string start =
      "WARN images: ser\\x1bver (pid 20) in the pod shop/cache-0 has not loaded Weft's library and "
      "gets no cores: ";
  addProcess(20, 2, "/run/weft/libweft-preload.so\n/lib/ld-musl-x86_64.so.1");
  addProcess(21, 2, "/run/weft/libweft-preload.so\n/lib/ld-musl-x86_64.so.1");
  EXPECT_TRUE(finds(start + "its image has musl", "glibc"));
  EXPECT_EQ(split(problems(), "\n").size(), 1u);
  addProcess(20, 2, "/run/weft/libweft-preload.so\n/lib64/libc-2.17.so");
  EXPECT_TRUE(finds(start + "its image's glibc is older than 2.28", "Debian 10"));
  addProcess(20, 2, "/lib/libc.so.6");
  EXPECT_TRUE(finds(start + "it was started without LD_PRELOAD", "file capabilities"));
  put("/proc/20/environ", std::string("A=b") + '\0' + "LD_PRELOAD=libjemalloc.so" + '\0');
  EXPECT_TRUE(finds(start + "it has an LD_PRELOAD of its own", "put /run/weft/libweft-preload.so"));
  put("/proc/20/mountinfo",
      "700 600 0:50 / / rw - overlay overlay rw\n"
      "701 700 8:1 /lib/weft/allocations/pod-1 /run/weft ro,noexec - ext4 /dev/sda1 rw");
  EXPECT_TRUE(finds(start + "the library's folder is mounted noexec", "/var/lib/weft"));
  addProcess(20, 2, "");
  std::filesystem::create_symlink(WEFT_BIN_DIR "/static_program", machine.root + "/proc/20/exe");
  EXPECT_TRUE(finds(start + "it is statically linked", "dynamically linked"));
}

TEST_F(DoctorInPod, FindsAnOldRuncOnlyIfItIsInUse) {
  const std::string task = "/proc/1/root/run/containerd/io.containerd.runtime.v2.task/k8s.io/a";
  put("/proc/1/root/usr/sbin/runc", "runc version 1.1.15+ds1\ncommit: 1.1.15");
  EXPECT_EQ(problems(), "");
  put(task + "/runtime", "");
  EXPECT_TRUE(finds("WARN runc: /usr/sbin/runc is runc 1.1.15+ds1, which cannot", "runc 1.2"));

  put(task + "/runtime", "/opt/runtime");
  for (const char* output : {"runc version 1.2.0", "runc version 1.10.0-rc.1", "runc version 2.0",
                             "runc version unknown", "crun version 1.0", ""}) {
    put("/proc/1/root/opt/runtime", output);
    EXPECT_EQ(problems(), "") << output;
  }
  put("/proc/1/root/run/runc/b/state.json", "");
  EXPECT_TRUE(finds("WARN runc: /usr/sbin/runc", "runc 1.2"));
  machine.arbiter.status->cgroupVersion = 1;
  EXPECT_EQ(problems(), "");
}

TEST_F(Doctor, AsksAProgramForItsVersion) {
  const auto ask = probeThisMachine("", false).askForVersion;
  EXPECT_TRUE(test::contains(ask("", WEFT_BIN_DIR "/weft").value_or(""), "weft"));
  EXPECT_EQ(ask("", directory.file("missing")), std::nullopt);
  EXPECT_EQ(ask(directory.path(), WEFT_BIN_DIR "/weft"), std::nullopt);
}

TEST_F(Doctor, FindsADropInThatItsUnitHasLeftBehind) {
  const std::string dropIn = "[Service]\nExecStart=\nExecStart=weft run -- db\nX-WeftCopied=db";
  put("/lib/systemd/system/db@.service", "[Service]\nExecStart=db");
  put("/etc/systemd/system/db@a.service.d/weft.conf", dropIn);
  put("/etc/systemd/system/db@b.service.d/db-weft.conf", dropIn);
  EXPECT_EQ(problems(), "");
  put("/etc/systemd/system/db@.service.d/x.conf", "[Service]\nExecStart=\nExecStart=db --safe");
  EXPECT_TRUE(finds("WARN drop-ins: the ExecStart= of db@a", "weft enable db@a.service --refresh"));
  EXPECT_TRUE(finds("WARN drop-ins: the ExecStart= of db@b", "remove that link"));
}

TEST(DoctorJson, KeepsItsFields) {
  EXPECT_EQ(formatFindingsAsJson({{"kernel", Level::kOk, "Linux", ""},
                                  {"clock", Level::kWarning, "a \"slow\" one", "change it"},
                                  {"cpus", Level::kFailure, "one", "add one"}}),
            R"({"version":1,"failures":1,"warnings":1,"findings":[)"
            R"({"topic":"kernel","level":"ok","text":"Linux","remedy":null},)"
            R"({"topic":"clock","level":"warning","text":"a \"slow\" one","remedy":"change it"},)"
            R"({"topic":"cpus","level":"failure","text":"one","remedy":"add one"}]})"
            "\n");
}

TEST(DoctorJson, LeavesTheExitStatusAsItIs) {
  const auto run = test::runProgram({test::kWeft, "doctor", "--json", "--socket=/no/such.sock"});
  EXPECT_EQ(run.status, 1);
  EXPECT_TRUE(test::contains(run.output, R"({"topic":"arbiter","level":"failure")"));
}

}  // namespace
}  // namespace weft::cli
