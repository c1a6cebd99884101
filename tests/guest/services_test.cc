// Debian's own units and binaries of Redis, nginx and HAProxy on Weft, and `weft enable` with the
// real systemd. use-services sets the guest up. Starting a service is slow there, so the cases form
// one story, and each goes on from where the one before it ended.
#include <csignal>
#include <filesystem>

#include "service.h"
#include "service/unit_settings.h"
#include "support/files.h"
#include "support/words.h"

namespace weft::arbiter {
namespace {

using Protocol = Service::Protocol;

const Service kRedis{"redis-server", Protocol::kRedis, 6379};
const Service kSentinel{"redis-sentinel", Protocol::kRedis, 26379};
const Service kNginx{"nginx", Protocol::kHttp, 8080, 3};
const Service kHaproxy{"haproxy", Protocol::kHttp, 8081, 1};
const Service kAwkward{"awkward@11311", Protocol::kMemcached, 11311};

std::string textOf(const std::string& path) { return support::readFile(path).value_or(""); }

std::string procFile(pid_t pid, const std::string& name) {
  return textOf("/proc/" + std::to_string(pid) + "/" + name);
}

bool hasWeftLoaded(pid_t pid) { return mentions(procFile(pid, "maps"), "libweft-host"); }

bool comesToMention(const std::string& path, const std::string& part) {
  return eventually([&] { return static_cast<bool>(mentions(textOf(path), part)); }, kPatience);
}

testing::AssertionResult fails(const std::string& script, const std::string& cause) {
  const Outcome outcome = attempt(script);
  if (outcome.status == 0) return testing::AssertionFailure() << "it succeeded: " << outcome.text;
  return mentions(outcome.text, cause);
}

// The processes in a service's cgroups.
std::vector<pid_t> processesOf(const Service& service) {
  std::vector<pid_t> pids;
  for (const auto& [tid, task] : sampleTasks()) {
    if (tid == task.pid && mentions(procFile(tid, "cgroup"), "/" + service.name + ".service")) {
      pids.push_back(tid);
    }
  }
  return pids;
}

class Services : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    ASSERT_NE(std::getenv("WEFT_GUEST"), nullptr) << "this takes over the machine; use run-guest";
  }

  void SetUp() override {
    if (testing::UnitTest::GetInstance()->failed_test_count() > 0) {
      GTEST_SKIP() << "it builds on a case that failed";
    }
  }

  // Changes the word that starts each reply, and reloads.
  static void expectReload(const Service& service, const std::string& config) {
    const auto before = service.servingPids();
    shell("sed -i s/-first/-second/ " + config + "; systemctl reload " + service.name);
    const auto isGone = [](pid_t pid) { return ::kill(pid, 0) != 0; };
    EXPECT_TRUE(eventually([&] { return std::ranges::all_of(before, isGone); }, kPatience));
    EXPECT_TRUE(mentions(service.ask("GET / HTTP/1.0\r\n\r\n"), service.name + "-second"));
    EXPECT_TRUE(service.comesToBe("hosted"));
  }

  // The command waits for only 5 s, and says so if the emulated server takes longer.
  static void order(const std::string& verb, const Service& service) {
    const Outcome outcome = attempt("exec weft " + verb + " " + service.name + ".service");
    EXPECT_TRUE(outcome.status == 0 || mentions(outcome.text, "the change stands") ||
                mentions(outcome.text, " is on, but "))
        << outcome.text;
  }

  static void expectOffAndOn(const Service& service) {
    order("off", service);
    EXPECT_TRUE(service.comesToBe("unhosted"));
    order("on", service);
    EXPECT_TRUE(service.comesToBe("hosted"));
  }

  static void expectReplacement(const Service& service, pid_t victim) {
    ASSERT_GT(victim, 0);
    ASSERT_EQ(::kill(victim, SIGKILL), 0);
    ASSERT_TRUE(eventually([&] { return ::kill(victim, 0) != 0; }, kPatience));
    EXPECT_TRUE(service.comesToBe("hosted"));
    EXPECT_TRUE(service.answers());
  }

  static void expectCleanStop(const Service& service) {
    shell("systemctl stop " + service.name);
    EXPECT_EQ(service.property("Result"), "success");
    EXPECT_TRUE(eventually([&] { return processesOf(service).empty(); }, kPatience));
  }
};

// So each has Debian's current command, and opens all that it must.
TEST_F(Services, TheShippedDropInsHaveWhatEnableWouldWrite) {
  for (const std::string name :
       {"haproxy", "memcached", "nginx", "redis-sentinel", "redis-server"}) {
    const cli::UnitSettings shipped({{.text = textOf("/usr/share/weft/" + name + "-weft.conf")}});
    const std::string report = shell("exec weft enable --dry_run " + name);
    const cli::UnitSettings planned({{.text = report}});
    EXPECT_FALSE(mentions(report, "WARN"));
    for (const char* key : {"ExecStart", "X-WeftCopied", "Slice", "Delegate", "SyslogIdentifier",
                            "SupplementaryGroups", "SystemCallFilter", "RestrictAddressFamilies"}) {
      EXPECT_EQ(shipped.value(key), planned.value(key)) << name << ": " << key;
    }
    EXPECT_TRUE(shipped.value("ExecPaths").starts_with(planned.value("ExecPaths"))) << name;
  }
}

TEST_F(Services, ServeWhileTheArbitersStartHangsAndJoinItLater) {
  // One lent core each shows a grant, and leaves the emulator its time.
  shell(R"(
    mkdir -p /run/systemd/system/weft-arbiter.service.d
    mkfifo /run/gate
    printf '[Service]\nTimeoutStartSec=infinity\nExecStartPre=cat /run/gate\n' \
      >/run/systemd/system/weft-arbiter.service.d/hang.conf
    for name in haproxy nginx redis-sentinel redis-server; do
      folder=/etc/systemd/system/$name.service.d
      mkdir $folder
      ln -s /usr/share/weft/$name-weft.conf $folder
      printf '[Service]\nEnvironment=WEFT_MIN_CORES=1 WEFT_MODE=lend\n' >$folder/test.conf
    done
    # The unit allows 5 s, which a busy emulator may exceed.
    echo TimeoutStopSec=60 >>/etc/systemd/system/nginx.service.d/test.conf
    # An emulated arbiter may need more than the usual 100 ms to remove its cgroups.
    echo RestartSec=3 >>/etc/systemd/system/haproxy.service.d/test.conf
    systemctl daemon-reload
    systemctl start haproxy nginx redis-sentinel redis-server || { journalctl -n 60; false; })");
  const std::vector services{kHaproxy, kNginx, kSentinel, kRedis};
  for (const Service& service : services) ASSERT_TRUE(service.comesToAnswer());
  EXPECT_EQ(shell("systemctl show --value -p SubState weft-arbiter"), "start-pre");

  const std::string listPids =
      "systemctl show -p MainPID haproxy nginx redis-sentinel redis-server";
  const std::string before = shell(listPids);
  shell(": >/run/gate; rm /run/gate; touch /run/gate");
  for (const Service& service : services) {
    EXPECT_TRUE(service.comesToBe("hosted"));
    EXPECT_TRUE(service.answers());
  }
  EXPECT_EQ(shell(listPids), before);
  expectCleanStop(kSentinel);
}

// Its unit has no way to reload it.
TEST_F(Services, Redis) {
  EXPECT_TRUE(mentions(procFile(kRedis.mainPid(), "status"), "Seccomp:\t2"));
  {
    const SteadyClient client(kRedis);
    shell("logrotate --force /etc/logrotate.d/redis-server");
    EXPECT_TRUE(mentions(kRedis.ask("SET kept value\r\nBGSAVE\r\n"), "saving started"));
    EXPECT_TRUE(comesToMention("/var/log/redis/redis-server.log", "terminated with success"));
    EXPECT_TRUE(mentions(textOf("/var/log/redis/redis-server.log.1"), "Ready to accept"));
    expectOffAndOn(kRedis);
    EXPECT_TRUE(client.isStillServed());
  }
  expectReplacement(kRedis, kRedis.mainPid());
  EXPECT_TRUE(mentions(kRedis.ask("GET kept\r\n"), "value"));
  expectCleanStop(kRedis);
}

TEST_F(Services, Haproxy) {
  const pid_t worker = kHaproxy.servingPids().at(0);
  EXPECT_EQ(std::filesystem::read_symlink("/proc/" + std::to_string(worker) + "/root"),
            "/var/lib/haproxy");
  EXPECT_FALSE(mentions(procFile(worker, "status"), "Uid:\t0\t"));
  {
    const SteadyClient client(kHaproxy);
    expectReload(kHaproxy, "/etc/haproxy/haproxy.cfg");
    expectOffAndOn(kHaproxy);
    EXPECT_TRUE(client.isStillServed());
  }
  // It logs from its chroot to the system's log, so the rotation of a file does not involve it.
  EXPECT_TRUE(mentions(shell("journalctl --sync; journalctl -t haproxy -n 20"), "GET /request-"));
  // The master ends when a worker dies, and systemd starts it again.
  expectReplacement(kHaproxy, kHaproxy.servingPids().at(0));
  EXPECT_EQ(kHaproxy.property("NRestarts"), "1");
  expectCleanStop(kHaproxy);
}

TEST_F(Services, Nginx) {
  {
    const SteadyClient client(kNginx);
    expectReload(kNginx, "/etc/nginx/conf.d/test.conf");
    shell("logrotate --force /etc/logrotate.d/nginx");
    EXPECT_TRUE(comesToMention("/var/log/nginx/access.log", "GET /request-"));
    EXPECT_TRUE(mentions(textOf("/var/log/nginx/access.log.1"), "GET /request-0 "));
    expectOffAndOn(kNginx);
    EXPECT_TRUE(client.isStillServed());
  }
  // The master replaces a worker. The unit does not restart a master, but must clear up after it.
  expectReplacement(kNginx, kNginx.servingPids().at(0));
  shell("systemctl kill --kill-whom=main --signal=KILL nginx");
  EXPECT_TRUE(eventually([] { return processesOf(kNginx).empty(); }, kPatience));

  // An arbiter that hangs still has a socket, which takes connections and never answers.
  const pid_t arbiter = mainPidOf("weft-arbiter");
  ASSERT_GT(arbiter, 0);
  ::kill(arbiter, SIGSTOP);
  shell("systemctl restart nginx");
  EXPECT_TRUE(kNginx.answers());
  ::kill(arbiter, SIGCONT);
  EXPECT_TRUE(kNginx.comesToBe("hosted"));
  expectCleanStop(kNginx);
}

TEST_F(Services, EnableAndDisableADistributionsUnit) {
  const std::string folder = "/etc/systemd/system/redis-server.service.d";
  EXPECT_TRUE(mentions(shell("weft enable redis-server"), "redis-server-weft.conf already runs"));
  EXPECT_TRUE(fails("weft disable redis-server", "did not write it"));
  shell("rm -r " + folder);

  // This is an alias.
  const std::string enable = "weft enable redis --min_cores=1 --mode=lend";
  const std::string report = shell(enable);
  EXPECT_LT(report.find("NoExecPaths= forbids"), report.find("Wrote " + folder)) << report;
  EXPECT_TRUE(mentions(report, "systemctl restart redis-server.service"));
  EXPECT_TRUE(mentions(shell(enable), "is up to date"));
  shell("systemctl start redis-server");
  EXPECT_TRUE(kRedis.comesToBe("hosted"));

  const pid_t hosted = kRedis.mainPid();
  shell("weft disable redis-server.service");
  EXPECT_FALSE(std::filesystem::exists(folder));
  EXPECT_EQ(kRedis.mainPid(), hosted);
  EXPECT_TRUE(hasWeftLoaded(hosted));
  shell("systemctl restart redis-server");
  EXPECT_TRUE(kRedis.answers());
  EXPECT_FALSE(hasWeftLoaded(kRedis.mainPid()));
  shell("systemctl stop redis-server");
}

TEST_F(Services, EnableRefusesWithTheCause) {
  EXPECT_TRUE(fails("weft enable absent", "absent.service does not exist"));
  EXPECT_TRUE(fails("weft enable ldconfig", "is masked"));
  const std::string asNobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups ";
  EXPECT_TRUE(fails(asNobody + "weft enable nginx", "only root"));
  EXPECT_TRUE(fails(R"(
    install -m 4755 /bin/true /usr/local/bin/privileged
    printf '[Service]\nUser=redis\nExecStart=privileged\n' >/run/systemd/system/privileged.service
    weft enable privileged)",
                    "set-user-ID"));
  EXPECT_FALSE(std::filesystem::exists("/etc/systemd/system/privileged.service.d"));
}

TEST_F(Services, AnAwkwardTemplateKeepsItsCommandAndFollowsItsPackage) {
  shell("systemctl start " + kAwkward.name);
  ASSERT_TRUE(kAwkward.comesToAnswer());
  const std::string stock = procFile(kAwkward.mainPid(), "cmdline");
  ASSERT_TRUE(stock.starts_with("cache on 11311"));
  ASSERT_TRUE(mentions(stock, "/tmp/a  b 100% \"$x\" ;A"));

  shell("weft enable awkward@ --min_cores=1 --mode=lend; systemctl restart " + kAwkward.name);
  ASSERT_TRUE(kAwkward.comesToBe("hosted"));
  EXPECT_EQ(procFile(kAwkward.mainPid(), "cmdline"), stock);
  {
    const SteadyClient client(kAwkward);
    expectOffAndOn(kAwkward);
    EXPECT_TRUE(client.isStillServed());
  }
  expectCleanStop(kAwkward);

  shell(R"(
    mkdir -p /tmp/awkward/DEBIAN /tmp/awkward/lib/systemd/system
    cd /tmp/awkward
    sed 's/-p %i/& -U 0/' /srv/awkward@.service >lib/systemd/system/awkward@.service
    printf '%s\n' 'Package: awkward' 'Version: 2' 'Architecture: all' 'Maintainer: test' \
      'Description: test' >DEBIAN/control
    dpkg-deb -Znone --build . ../awkward.deb
    dpkg --force-unsafe-io --install ../awkward.deb)");
  const std::string command = kAwkward.property("ExecStart");
  EXPECT_TRUE(mentions(command, "--min_cores=1"));
  EXPECT_TRUE(mentions(command, "-p 11311 -U 0"));
}

TEST_F(Services, RemovingThePackageLeavesNoServiceThatNeedsIt) {
  shell("dpkg --force-unsafe-io --remove weft");
  EXPECT_FALSE(mentions(shell("systemctl show -p ExecStart nginx " + kAwkward.name), "weft"));
}

}  // namespace
}  // namespace weft::arbiter
