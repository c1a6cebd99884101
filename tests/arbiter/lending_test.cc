// Lent cores, on real cpusets and the real scheduler.
#include <sched.h>
#include <sys/resource.h>

#include "rig.h"

namespace weft::arbiter {
namespace {

class Lending : public RealTimeTest {
 protected:
  // Has `app`, which then mostly sleeps, get the core on loan.
  bool borrows(Child& app) const {
    app->rests = true;
    app.ask(kOneLentCore);
    return app.getsOnly(core) && eventually([&] { return isLent(app); });
  }

  bool isLent(const Child& app) const {
    const Status now = status();
    return app->threads[0].lent && isRealTime(app->threads[0].tid) && now.unmanagedCpus == all &&
           std::ranges::find(now.apps, app->pid.load(), &AppStatus::pid)->lentCpus == core;
  }
};

TEST_F(Lending, LeavesTheGapsToBatchWorkAndEndsWithTheGrant) {
  reload("[users." + std::to_string(kUser) + "]\nmax_cores = 1");
  Child batch(*this, {.batch = true});
  Child app(*this, {.user = kUser}, {"nice", "-n", "3"});
  ASSERT_TRUE(borrows(app));
  const pid_t thread = app->threads[0].tid;
  EXPECT_EQ(batch.watchBatchJob(), all);
  EXPECT_FALSE(isRealTime(app->pid));
  app->forks = true;
  ASSERT_TRUE(eventually([&] { return app->child > 0; }));
  EXPECT_EQ(::sched_getscheduler(app->child), SCHED_OTHER);

  app.ask(0);
  EXPECT_TRUE(becomesOrdinary(thread));
  EXPECT_EQ(::getpriority(PRIO_PROCESS, thread), ::getpriority(PRIO_PROCESS, app->pid));
}

// The reserved CPUs are always left to other work. This measures what comes on top.
TEST_F(Lending, CountsTheTimeThatALentCoreIsLeftToBatchWorkAndNotADedicatedOne) {
  const auto shareOfTheCore = [&] {
    using Clock = std::chrono::steady_clock;
    const auto beforeFirst = Clock::now();
    const auto first = status().leftToBatchNanoseconds;
    const auto afterFirst = Clock::now();
    std::this_thread::sleep_for(300ms);
    const auto beforeSecond = Clock::now();
    const auto left = 1.0ns * (status().leftToBatchNanoseconds - first);
    const auto others = static_cast<double>(reserved.size());
    return std::pair(left / (Clock::now() - beforeFirst) - others,
                     left / (beforeSecond - afterFirst) - others);
  };
  Child app(*this);
  ASSERT_TRUE(borrows(app));
  const auto [atLeast, atMost] = shareOfTheCore();
  EXPECT_LT(atLeast, 1.05);
  EXPECT_GT(atMost, 0.5);
  app.ask(1);
  ASSERT_TRUE(eventually([&] { return status().unmanagedCpus == reserved; }));
  EXPECT_LT(shareOfTheCore().first, 0.05);
}

TEST_F(Lending, EmptiesTheCoreOfAThreadThatNeverSleepsUntilItDoes) {
  Child batch(*this, {.batch = true});
  Child app(*this);
  ASSERT_TRUE(borrows(app));
  app->rests = false;
  EXPECT_TRUE(eventually([&] { return status().unmanagedCpus == reserved; }));
  EXPECT_TRUE(getsWindows(app->threads[0].tid));
  EXPECT_EQ(getAffinity(app->pid), all) << "its other threads keep the core";
  EXPECT_EQ(status().apps.at(0).cpus, core);
  EXPECT_EQ(status().apps.at(0).lentCpus, CpuList{});
  EXPECT_EQ(batch.watchBatchJob(), reserved);

  app->rests = true;
  EXPECT_TRUE(eventually([&] { return isLent(app); }));
  EXPECT_EQ(status().grants, 1u);
}

TEST_F(Lending, ClosesABusyCoreToItsApplicationWhenAnotherGetsIt) {
  Child low(*this);
  Child high(*this);
  ASSERT_TRUE(borrows(low));
  low->rests = false;
  ASSERT_TRUE(eventually([&] { return status().unmanagedCpus == reserved; }));
  EXPECT_EQ(getAffinity(high->pid), reserved);
  high.ask(1, 0);
  ASSERT_TRUE(high.getsOnly(core));
  EXPECT_EQ(getAffinity(low->pid), reserved);
  EXPECT_EQ(getAffinity(high->pid), reserved);
}

TEST_F(Lending, EndsWhenTheCoreIsTakenByForce) {
  Child low(*this);
  Child high(*this);
  ASSERT_TRUE(borrows(low));
  low->ignoresRelease = true;
  high.ask(1, 0);
  ASSERT_TRUE(high.getsOnly(core));
  EXPECT_FALSE(high->threads[0].lent);
  EXPECT_EQ(status().unmanagedCpus, reserved);
  EXPECT_EQ(::sched_getscheduler(low->threads[0].tid), SCHED_OTHER);
}

TEST_F(Lending, EndsWithTheArbiterHoweverThatEnds) {
  Child app(*this);
  for (const int signal : {SIGTERM, SIGKILL}) {
    app->ignoresRelease = false;
    ASSERT_TRUE(borrows(app));
    app->ignoresRelease = true;
    arbiter->stop(signal);
    EXPECT_TRUE(becomesOrdinary(app->threads[0].tid)) << signal;
    start();
    app->ignoresRelease = false;
    ASSERT_TRUE(eventually([&] { return !status().apps.empty(); }));
  }
}

TEST_F(Lending, EndsAtTheNextStartIfTheGuardDiesWithTheArbiter) {
  Child app(*this);
  ASSERT_TRUE(borrows(app));
  app->ignoresRelease = true;
  const pid_t guardPid = guard();
  ASSERT_GT(guardPid, 0);
  arbiter->signal(SIGSTOP);
  ::kill(guardPid, SIGKILL);
  arbiter->stop(SIGKILL);
  start();
  EXPECT_EQ(::sched_getscheduler(app->threads[0].tid), SCHED_OTHER);
}

TEST_F(Lending, PausesWhileTheArbiterHangsThoughItsFirstGuardWasKilled) {
  Child app(*this);
  ASSERT_TRUE(borrows(app));
  const pid_t first = guard();
  ASSERT_GT(first, 0);
  ::kill(first, SIGKILL);
  ASSERT_TRUE(eventually([&] { return guard() != first && guard() != 0 && isLent(app); }));

  arbiter->signal(SIGSTOP);
  EXPECT_TRUE(becomesOrdinary(app->threads[0].tid));
  arbiter->signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return isLent(app); }));
}

TEST_F(Lending, FallsBackToADedicatedCoreWhereTheKernelRefuses) {
  restartWithoutRealTime();
  Child app(*this);
  app.ask(kOneLentCore);
  ASSERT_TRUE(app.getsOnly(core));
  EXPECT_FALSE(app->threads[0].lent);
  EXPECT_EQ(::sched_getscheduler(app->threads[0].tid) & ~SCHED_RESET_ON_FORK, SCHED_OTHER);
  EXPECT_EQ(status().unmanagedCpus, reserved);
  EXPECT_TRUE(mentions(arbiter->errors(), "only dedicated cores, because the kernel refuses"));
  EXPECT_TRUE(mentions(arbiter->errors(), "; allow real-time"));
}

}  // namespace
}  // namespace weft::arbiter
