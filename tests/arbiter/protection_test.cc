// The priority of holders and of shared threads, on the real scheduler.
#include <sched.h>
#include <sys/resource.h>

#include <list>

#include "rig.h"
#include "support/files.h"
#include "testbed/idle_cgroup.h"

namespace weft::arbiter {
namespace {

using std::chrono::steady_clock;

constexpr Board::Setup kWithSharedThread{.hasSharedThread = true};

int niceOf(pid_t tid) { return ::getpriority(PRIO_PROCESS, tid); }

bool comesToHave(pid_t tid, int priority) {
  return eventually([&] { return realTimePriorityOf(tid) == priority; });
}

// True once `condition` has held at every look for half a second.
template <typename Condition>
bool comesToStay(Condition condition) {
  auto since = steady_clock::now();
  return eventually([&] {
    if (!condition()) since = steady_clock::now();
    return steady_clock::now() - since > 500ms;
  });
}

bool staysOrdinary(pid_t tid) {
  return comesToStay([&] { return ::sched_getscheduler(tid) == SCHED_OTHER; });
}

class Protecting : public RealTimeTest {
 protected:
  AppStatus statusOf(const Child& app) const {
    const Status now = status();
    const auto found = std::ranges::find(now.apps, app->pid.load(), &AppStatus::pid);
    return found != now.apps.end() ? *found : AppStatus{};
  }

  bool shows(const Child& app, Mode mode, Protection protection,
             const std::string& reason = "") const {
    return eventually([&] {
      const AppStatus now = statusOf(app);
      return now.mode == mode && now.protection == protection &&
             mentions(now.protectionReason, reason) &&
             now.protectionReason.empty() == reason.empty();
    });
  }

  // Kills the arbiter so that its guard has no chance to act.
  void killBoth() {
    const pid_t guardPid = guard();
    ASSERT_GT(guardPid, 0);
    arbiter->signal(SIGSTOP);
    ::kill(guardPid, SIGKILL);
    arbiter->stop(SIGKILL);
  }
};

TEST_F(Protecting, AHolderGetsWindowsOnlyWhileItPolls) {
  Child app(*this);
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  const pid_t thread = app->threads[0].tid;
  EXPECT_TRUE(comesToHave(thread, 2));
  EXPECT_EQ(realTimePriorityOf(guard()), 3);
  EXPECT_EQ(getAffinity(guard()), reserved);
  EXPECT_TRUE(shows(app, Mode::kDedicated, Protection::kRealTime));
  EXPECT_TRUE(getsWindows(thread));

  app->rests = true;
  EXPECT_TRUE(comesToStay([&] { return isRealTime(thread); }));
  app->rests = false;
  EXPECT_TRUE(getsWindows(thread));
}

TEST_F(Protecting, EndsWithTheGrantWhereverTheWindowIs) {
  Child app(*this);
  ASSERT_TRUE(eventually([&] { return app->threads[0].tid != 0; }));
  const pid_t thread = app->threads[0].tid;
  for (int round = 0; round < 40; ++round) {
    app.ask(1);
    ASSERT_TRUE(app.getsOnly(core));
    // In every second round, the grant ends as a window has opened.
    ASSERT_TRUE(comesToHave(thread, 2));
    ASSERT_TRUE(round % 2 == 0 || becomesOrdinary(thread));
    app.ask(0);
    ASSERT_TRUE(eventually([&] { return statusOf(app).cpus.empty(); }));
    ASSERT_EQ(::sched_getscheduler(thread), SCHED_OTHER) << round;
  }
  EXPECT_TRUE(staysOrdinary(thread));
}

TEST_F(Protecting, LeavesAThreadItsOwnRealTimePolicy) {
  Child app(*this);
  app->rests = true;
  ASSERT_TRUE(eventually([&] { return app->threads[0].tid != 0; }));
  const pid_t thread = app->threads[0].tid;
  const sched_param own{1};
  ASSERT_EQ(::sched_setscheduler(thread, SCHED_RR, &own), 0);
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  EXPECT_TRUE(comesToStay([&] { return ::sched_getscheduler(thread) == SCHED_RR; }));
  app.ask(0);
  ASSERT_TRUE(eventually([&] { return statusOf(app).cpus.empty(); }));
  EXPECT_EQ(::sched_getscheduler(thread), SCHED_RR);
}

TEST_F(Protecting, ReplacesAGuardThatHangs) {
  Child app(*this);
  app.ask(1);
  ASSERT_TRUE(app.getsOnly(core));
  const pid_t first = guard();
  ASSERT_GT(first, 0);
  ::kill(first, SIGSTOP);
  EXPECT_TRUE(eventually([&] { return guard() != first; }));
  EXPECT_TRUE(getsWindows(app->threads[0].tid));
}

TEST_F(Protecting, ReplacesAGuardThatHangsWhileNoCoreIsGranted) {
  Child app(*this, kWithSharedThread);
  ASSERT_TRUE(comesToHave(app->sharedTid, 1));
  const pid_t first = guard();
  ASSERT_GT(first, 0);
  ::kill(first, SIGSTOP);
  EXPECT_TRUE(eventually([&] { return guard() != first; }, 60s));
}

TEST_F(Protecting, ASharedThreadIsRaisedWhileItIsCalmAndItsUserMayHaveCores) {
  reload("[users." + std::to_string(kUser) + "]");
  Child app(*this, {.user = kUser, .hasSharedThread = true});
  const pid_t thread = app->sharedTid;
  EXPECT_TRUE(comesToHave(thread, 1));
  EXPECT_TRUE(shows(app, Mode::kAuto, Protection::kRealTime));
  EXPECT_TRUE(comesToHave(arbiter->pid(), 2));
  EXPECT_TRUE(cpusetOf(thread).ends_with("/rest"));
  EXPECT_FALSE(isRealTime(app->pid));

  app->sharedBusyMs = Board::kAlwaysBusy;
  EXPECT_TRUE(staysOrdinary(thread));
  EXPECT_TRUE(shows(app, Mode::kAuto, Protection::kNone, "too busy"));
  app->sharedBusyMs = 2;
  EXPECT_TRUE(comesToStay([&] { return isRealTime(thread); }));

  reload("");
  EXPECT_TRUE(staysOrdinary(thread));
  EXPECT_TRUE(shows(app, Mode::kAuto, Protection::kNone, "may have no cores"));
  EXPECT_EQ(::sched_getscheduler(arbiter->pid()), SCHED_OTHER);
  reload("[users." + std::to_string(kUser) + "]");
  EXPECT_TRUE(comesToHave(thread, 1));
}

TEST_F(Protecting, ASharedThreadThatRunsAwayIsLoweredWhileTheArbiterHangs) {
  Child app(*this, kWithSharedThread);
  ASSERT_TRUE(comesToHave(app->sharedTid, 1));
  ASSERT_TRUE(support::setAffinity({reserved.front()}, app->sharedTid));
  arbiter->signal(SIGSTOP);
  app->sharedBusyMs = Board::kAlwaysBusy;
  EXPECT_TRUE(staysOrdinary(app->sharedTid));
  arbiter->signal(SIGCONT);
}

TEST_F(Protecting, SharedThreadsTogetherGetOnlyAPartOfACpu) {
  std::list<Child> apps;
  for (int count = 0; count < 8; ++count) {
    const pid_t thread = apps.emplace_back(*this, kWithSharedThread)->sharedTid;
    ASSERT_TRUE(support::setAffinity(core, thread));
  }
  const auto raised = [&] {
    return std::ranges::count_if(apps, [](const Child& app) { return isRealTime(app->sharedTid); });
  };
  ASSERT_TRUE(eventually([&] { return raised() == 8; }));
  // Each would be calm enough alone.
  for (Child& app : apps) app->sharedBusyMs = 8;
  EXPECT_TRUE(eventually([&] { return raised() <= 1; }));
  for (Child& app : apps) app->sharedBusyMs = 0;
  EXPECT_TRUE(eventually([&] { return raised() == 8; }));
}

TEST_F(Protecting, AnIdleSharedThreadLetsTheDaemonSleep) {
  Child app(*this, kWithSharedThread);
  ASSERT_TRUE(comesToHave(app->sharedTid, 1));
  const std::string times = "/proc/" + std::to_string(arbiter->pid()) + "/schedstat";
  std::optional<std::string> last;
  EXPECT_TRUE(comesToStay([&] {
    const auto now = support::readFile(times);
    return std::exchange(last, now) == now;
  }));
}

TEST_F(Protecting, ASharedThreadIsLoweredHoweverTheArbiterEndsAndRaisedByTheNext) {
  Child app(*this, kWithSharedThread);
  const pid_t thread = app->sharedTid;
  for (const int signal : {SIGTERM, SIGKILL}) {
    ASSERT_TRUE(comesToHave(thread, 1));
    arbiter->stop(signal);
    EXPECT_TRUE(becomesOrdinary(thread)) << signal;
    start();
  }
  ASSERT_TRUE(comesToHave(thread, 1));
  const pid_t first = guard();
  ::kill(first, SIGKILL);
  ASSERT_TRUE(eventually([&] { return guard() != first && guard() != 0; }));
  ASSERT_TRUE(comesToStay([&] { return isRealTime(thread); }));

  killBoth();
  EXPECT_EQ(ChildProcess(arbiterCommand() + CommandLine{"--restore"}).wait(20s), 0);
  EXPECT_EQ(::sched_getscheduler(thread), SCHED_OTHER);
  start();
}

TEST_F(Protecting, UsesNiceWhereTheKernelRefusesAndUndoesThat) {
  restartWithoutRealTime();
  Child app(*this, kWithSharedThread, {"nice", "-n", "3"});
  const int usual = niceOf(app->pid);
  app->rests = true;
  const auto getsCore = [&] {
    app.ask(1);
    return app.getsOnly(core) && eventually([&] { return niceOf(app->threads[0].tid) == -20; });
  };
  ASSERT_TRUE(getsCore());
  const pid_t thread = app->threads[0].tid;
  EXPECT_TRUE(eventually([&] { return niceOf(app->sharedTid) == -20; }));
  EXPECT_TRUE(shows(app, Mode::kAuto, Protection::kNice, "the kernel refuses"));
  app->forks = true;
  ASSERT_TRUE(eventually([&] { return app->child > 0; }));
  EXPECT_EQ(niceOf(app->child), 0);

  app.ask(0);
  EXPECT_TRUE(becomesOrdinary(thread));
  EXPECT_EQ(niceOf(thread), usual);

  ASSERT_TRUE(getsCore());
  killBoth();
  EXPECT_EQ(ChildProcess(arbiterCommand() + CommandLine{"--restore"}).wait(20s), 0);
  EXPECT_EQ(niceOf(thread), usual);
  EXPECT_EQ(niceOf(app->sharedTid), usual);
  start();
}

TEST_F(Protecting, SparesAProcessThatRealTimePriorityWouldKill) {
  Child app(*this, {}, {"prlimit", "--rttime=1000"});
  app.ask(kOneLentCore);
  ASSERT_TRUE(app.getsOnly(core));
  EXPECT_FALSE(app->threads[0].lent);
  EXPECT_EQ(status().unmanagedCpus, reserved);
  EXPECT_TRUE(comesToStay([&] { return niceOf(app->threads[0].tid) == -20; }));
  EXPECT_TRUE(shows(app, Mode::kLending, Protection::kNice, "LimitRTTIME=infinity"));
  EXPECT_EQ(app.process.wait({}), std::nullopt);
}

TEST_F(Protecting, DoesNotLetAProcessEscapeItsCpuQuota) {
  if (status().cgroupVersion == 2) {
    GTEST_SKIP() << "on cgroup v2, an application leaves its cpu cgroup for the scope";
  }
  const testbed::IdleCgroup group;
  ASSERT_TRUE(support::writeFile(group.path() + "/cpu.idle", "0"));
  ASSERT_TRUE(support::writeFile(group.path() + "/cpu.cfs_quota_us", "50000"));
  Child app(*this, kWithSharedThread, group.launcher());
  app->rests = true;
  app.ask(kOneLentCore);
  ASSERT_TRUE(app.getsOnly(core));
  EXPECT_TRUE(shows(app, Mode::kAuto, Protection::kNice, "CPU quota"));
  EXPECT_FALSE(isRealTime(app->threads[0].tid) || isRealTime(app->sharedTid));
}

TEST_F(Protecting, NoticesALimitThatIsSetLater) {
  Child app(*this, kWithSharedThread);
  app->rests = true;
  app.ask(kOneLentCore);
  ASSERT_TRUE(app.getsOnly(core) && comesToHave(app->sharedTid, 1));
  const rlimit limit{200'000, 200'000};
  ASSERT_EQ(::prlimit(app->pid, RLIMIT_RTTIME, &limit, nullptr), 0);
  EXPECT_TRUE(shows(app, Mode::kAuto, Protection::kNice, "RLIMIT_RTTIME"));
  EXPECT_TRUE(eventually([&] {
    return !app->threads[0].lent && app.cores() == core && niceOf(app->threads[0].tid) == -20 &&
           niceOf(app->sharedTid) == -20;
  }));
  EXPECT_FALSE(isRealTime(app->threads[0].tid) || isRealTime(app->sharedTid));
}

}  // namespace
}  // namespace weft::arbiter
