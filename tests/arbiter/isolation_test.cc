// How each arrangement of cpusets gives an application its cores, and undoes that.
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "fake_machine.h"
#include "support/files.h"

namespace weft::arbiter {
namespace {

// No file can grow beyond a list of CPUs while this exists.
struct FullDisk {
  FullDisk() : handler(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small = {16, before.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &small);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    ::setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
  }

  sighandler_t handler;
  rlimit before{};
};

class EveryIsolation : public testing::TestWithParam<Arrangement> {
 protected:
  void SetUp() override { machine.start(); }
  Machine machine{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, EveryIsolation,
                         testing::Values(kScopeOnV1, kScopeOnV2, kV1, kV2, kSystemd),
                         [](const auto& test) { return test.param.name; });

TEST_P(EveryIsolation, GivesAThreadItsCoreAndKeepsTheRestOffIt) {
  const std::string group = machine.addApp();
  machine.isolation->addUnmanaged(machine.other);
  Cpusets& cpusets = machine.isolation->cpusets();
  Cpuset& thread = cpusets.addThread(group + "/t1");
  EXPECT_EQ(machine.tree.effectiveCpus(group + "/t1"), CpuList{0});
  cpusets.dedicate(thread, 3);
  EXPECT_EQ(machine.tree.effectiveCpus(group + "/t1"), CpuList{3});
  EXPECT_EQ(machine.tree.groupOf(machine.app), group + "/rest");
  EXPECT_EQ(machine.tree.cpusOf(machine.app), kUnmanaged);
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kUnmanaged);

  machine.setUnmanaged({0, 1, 2});
  EXPECT_EQ(machine.tree.cpusOf(machine.app), (CpuList{0, 1, 2}));
  EXPECT_EQ(machine.tree.cpusOf(machine.other), (CpuList{0, 1, 2}));
}

TEST_P(EveryIsolation, LetsAnApplicationAloneKeepAnEmptiedCpu) {
  Cpusets& cpusets = machine.isolation->cpusets();
  Cpuset& rest = cpusets.find(machine.addApp() + "/rest");
  machine.isolation->addUnmanaged(machine.other);
  cpusets.setExtraCpu(rest, 1, true);
  machine.setUnmanaged({0});
  EXPECT_EQ(machine.tree.cpusOf(machine.app), (CpuList{0, 1}));
  EXPECT_EQ(machine.tree.cpusOf(machine.other), CpuList{0});
  cpusets.setExtraCpu(rest, 1, false);
  EXPECT_EQ(machine.tree.cpusOf(machine.app), CpuList{0});
}

TEST_P(EveryIsolation, SendsAnApplicationBackWhenItLeaves) {
  const std::string group = machine.addApp();
  machine.isolation->removeApp(group);
  EXPECT_EQ(machine.tree.groupOf(machine.app), machine.appOrigin);
  EXPECT_FALSE(machine.tree.exists(group));
  EXPECT_FALSE(machine.isolation->hasLeftovers());
}

// As nginx does, with a master that never registers, and as `weft set` makes a process do.
TEST_P(EveryIsolation, ServesWorkersOfOneUnitThatComeAndGoBesideTheirMaster) {
  const pid_t master = machine.other;
  const pid_t worker = kNoSuchProcess;
  machine.tree.place(master, machine.appOrigin);
  machine.tree.place(worker, machine.appOrigin);
  const auto add = [&](pid_t pid) {
    std::string group = machine.isolation->addApp(pid);
    EXPECT_EQ(machine.tree.groupOf(pid), group + "/rest");
    EXPECT_EQ(machine.tree.cpusOf(pid), kUnmanaged);
    return group;
  };
  for (int round = 0; round < 2; ++round) {
    const std::string first = add(machine.app);
    machine.isolation->removeApp(add(worker));
    const std::string second = add(worker);
    machine.isolation->removeApp(first);
    Cpusets& cpusets = machine.isolation->cpusets();
    Cpuset& thread = cpusets.addThread(second + "/t1");
    cpusets.dedicate(thread, 3);
    EXPECT_EQ(machine.audit().repairs, std::vector<std::string>{});
    EXPECT_EQ(machine.tree.effectiveCpus(second + "/t1"), CpuList{3});
    if (GetParam().version == 2 && *GetParam().scope == '\0') {
      EXPECT_EQ(machine.tree.cpusOf(master), kUnmanaged);
      EXPECT_EQ(machine.tree.cpusOf(machine.app), kUnmanaged);
    }
    cpusets.removeThread(thread);
    machine.isolation->removeApp(second);
    for (const pid_t pid : {master, worker, machine.app}) {
      EXPECT_EQ(machine.tree.groupOf(pid), machine.appOrigin);
    }
    EXPECT_EQ(machine.tree.children(machine.appOrigin), std::vector<std::string>{});
  }
}

TEST_P(EveryIsolation, SendsARegisteredChildWhereItsParentCameFromEvenIfThatLeavesFirst) {
  const std::string parent = machine.addApp();
  machine.tree.place(machine.other, parent + "/rest");
  const std::string child = machine.isolation->addApp(machine.other);
  EXPECT_EQ(parentOf(child), parentOf(parent));
  machine.isolation->removeApp(parent);
  EXPECT_EQ(machine.tree.groupOf(machine.other), child + "/rest");
  machine.isolation->removeApp(child);
  EXPECT_EQ(machine.tree.groupOf(machine.other), machine.appOrigin);
  EXPECT_FALSE(machine.isolation->hasLeftovers());
}

// A runtime's threads may still be exiting when the next one says hello.
TEST_P(EveryIsolation, RegistersAProcessAgainWhileItsLastGroupIsLeftOver) {
  const std::string group = machine.addApp();
  machine.tree.addGroup(group + "/t1");
  machine.tree.keepBusy(group + "/t1");
  machine.isolation->removeApp(group);
  ASSERT_TRUE(machine.isolation->hasLeftovers());

  EXPECT_EQ(machine.addApp(), group);
  machine.tree.keepBusy("");
  machine.audit();
  EXPECT_EQ(machine.tree.groupOf(machine.app), group + "/rest");
  EXPECT_EQ(machine.tree.cpusOf(machine.app), kUnmanaged);
  machine.isolation->removeApp(group);
  EXPECT_EQ(machine.tree.groupOf(machine.app), machine.appOrigin);
  EXPECT_FALSE(machine.isolation->hasLeftovers());
}

TEST_P(EveryIsolation, RepairsWhatAnotherWriterChanged) {
  const std::string rest = machine.addApp() + "/rest";
  machine.tree.setCpus(rest, "0-3");
  EXPECT_TRUE(anyMentions(machine.audit().repairs, rest));
  EXPECT_EQ(machine.tree.cpusOf(machine.app), kUnmanaged);
  EXPECT_EQ(machine.audit().repairs, std::vector<std::string>{});
}

TEST_P(EveryIsolation, IsUndoneFromTheJournalAfterACrash) {
  machine.isolation->cpusets().addThread(machine.addApp() + "/t1");
  machine.isolation->addUnmanaged(machine.other);
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_EQ(machine.tree.groupOf(machine.app), machine.appOrigin);
  EXPECT_EQ(machine.tree.groupOf(machine.other), machine.otherOrigin);
  EXPECT_EQ(machine.tree.cpusOf(machine.app), kAll);
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kAll);
  EXPECT_EQ(machine.tree.children("").size(), 2u);
  EXPECT_EQ(machine.tree.children(machine.appOrigin), std::vector<std::string>{});
}

TEST(ScopeIsolation, LeavesProcessesThatDidNotAskAlone) {
  Machine machine(kScopeOnV2);
  machine.tree.place(machine.app, "");
  machine.start();
  EXPECT_EQ(machine.audit().losses, std::vector<std::string>{});
  EXPECT_EQ(machine.tree.cpusOf(machine.app), kAll);
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kAll);
}

TEST(ScopeIsolation, RefusesACpusetThatItDidNotMake) {
  Machine machine(kScopeOnV1);
  machine.tree.addGroup("/demo");
  EXPECT_TRUE(failsWith("pick another scope", [&] { machine.start(); }));
}

TEST(V1Isolation, EmptiesTheRootAndOnlyReportsOtherOwners) {
  Machine machine(kV1);
  machine.tree.place(machine.app, "");
  machine.start();
  EXPECT_EQ(machine.tree.groupOf(machine.app), "/weft/unmanaged");
  EXPECT_TRUE(anyMentions(machine.audit().losses, machine.otherOrigin + " may use CPU 2-3"));
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kAll);
  machine.tree.setCpus(machine.otherOrigin, "0");
  EXPECT_EQ(machine.audit().losses, std::vector<std::string>{});
}

TEST(V2Isolation, EmptiesTheRootAndFencesANewGroupWithinItsOwnCpus) {
  Machine machine(kV2);
  machine.tree.place(machine.app, "");
  machine.start();
  EXPECT_EQ(machine.tree.groupOf(machine.app), "/weft/unmanaged");
  machine.tree.addGroup("/jobs", "1-2");
  EXPECT_EQ(machine.audit().losses, std::vector<std::string>{});
  EXPECT_EQ(machine.tree.effectiveCpus("/jobs"), CpuList{1});
  machine.setUnmanaged(kAll);
  EXPECT_EQ(machine.tree.effectiveCpus("/jobs"), (CpuList{1, 2}));
}

TEST(SystemdIsolation, RefusesAServiceThatIsNotDelegated) {
  Machine machine(kSystemd);
  machine.start();
  const auto add = [&] { machine.isolation->addApp(machine.other); };
  EXPECT_TRUE(failsWith("Delegate=cpuset", add));
  machine.tree.delegate(machine.otherOrigin);
  EXPECT_NO_THROW(add());

  const std::string own = "/user.slice/user-1000.slice/user@1000.service/app.slice/cache.service";
  machine.tree.addGroup(own);
  machine.tree.place(machine.app, own);
  EXPECT_TRUE(failsWith("systemd-run --user --scope", [&] { machine.addApp(); }));
  EXPECT_EQ(machine.tree.groupOf(machine.app), own);
}

class InItsHome : public testing::TestWithParam<std::tuple<Arrangement, const char*>> {
 protected:
  void SetUp() override {
    machine.tree.addGroup(home);
    machine.tree.addGroup(neighbour);
    machine.tree.place(machine.app, home);
    machine.tree.place(machine.other, home);
    machine.start();
  }

  Machine machine{std::get<0>(GetParam())};
  const std::string home = std::get<1>(GetParam());
  const std::string neighbour = parentOf(home) + "/neighbour";
};

INSTANTIATE_TEST_SUITE_P(
    , InItsHome,
    testing::Combine(testing::Values(kV2, kSystemd),
                     testing::Values("/weft.slice/cache.service",
                                     "/user.slice/user-1000.slice/session-4.scope",
                                     "/machine.slice/libpod-1.scope/container")),
    [](const auto& test) { return std::get<0>(test.param).name + std::to_string(test.index); });

TEST_P(InItsHome, EveryProcessStaysAndAllIsAsBeforeAfterwards) {
  const std::string group = machine.addApp();
  EXPECT_EQ(parentOf(group), home);
  EXPECT_EQ(machine.tree.effectiveCpus(group), kAll);
  EXPECT_EQ(machine.tree.groupOf(machine.other), home + "/others");
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kUnmanaged);
  EXPECT_EQ(machine.tree.effectiveCpus(neighbour), kUnmanaged);

  machine.isolation->removeApp(group);
  EXPECT_EQ(machine.tree.groupOf(machine.other), home);
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kUnmanaged);

  machine.addApp();
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_EQ(machine.tree.groupOf(machine.app), home);
  for (std::string above = home; !above.empty(); above = parentOf(above)) {
    EXPECT_FALSE(machine.tree.childrenHaveCpusets(above)) << above;
  }
}

TEST_P(InItsHome, AProcessStaysThereEvenIfItsOwnerRemovesTheWayBack) {
  machine.tree.place(machine.other, neighbour);
  const std::string group = machine.addApp();
  ASSERT_TRUE(machine.tree.remove(home + "/others"));
  machine.isolation->removeApp(group);
  EXPECT_EQ(machine.tree.groupOf(machine.app), home);
}

TEST_P(InItsHome, AMemoryBindingThatCameMeanwhileOutlastsTheArbiter) {
  machine.addApp();
  std::ofstream(machine.tree.path(neighbour, "cpuset.mems")) << "0\n";
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_TRUE(machine.tree.childrenHaveCpusets(parentOf(neighbour)));
}

TEST_P(InItsHome, ACgroupOfTheOwnersIsNotTakenOver) {
  machine.tree.addGroup(home + "/others");
  EXPECT_TRUE(failsWith("rename it", [&] { machine.addApp(); }));
  EXPECT_TRUE(machine.tree.exists(home + "/others"));
  EXPECT_EQ(machine.tree.groupOf(machine.app), home);
}

TEST_P(InItsHome, AProcessIsRefusedInACgroupThatItsOwnerHasMadeWithinTheArbiters) {
  machine.addApp();
  machine.tree.addGroup(home + "/others/inner");
  machine.tree.place(machine.other, home + "/others/inner");
  EXPECT_TRUE(failsWith("is nested with", [&] { machine.isolation->addApp(machine.other); }));
}

TEST_P(InItsHome, AProcessIsRefusedIfItsOwnerHasMadeItsCgroupAroundAnother) {
  const std::string inner = home + "/app-" + std::to_string(machine.app) + "/inner";
  machine.tree.addGroup(inner);
  machine.tree.place(machine.app, neighbour);
  machine.tree.place(machine.other, inner);
  const std::string group = machine.isolation->addApp(machine.other);
  machine.tree.place(machine.app, home);
  EXPECT_TRUE(failsWith("is nested with", [&] { machine.addApp(); }));
  EXPECT_EQ(machine.tree.groupOf(machine.other), group + "/rest");
}

TEST_P(InItsHome, AProcessIsRefusedBesideThreadedCgroupsOrTooDeepDown) {
  machine.tree.create(home + "/threads", /*threaded=*/true);
  machine.tree.giveChildrenCpusets(home);
  EXPECT_TRUE(failsWith("has threaded cgroups", [&] { machine.addApp(); }));
  EXPECT_TRUE(machine.tree.childrenHaveCpusets(home));

  std::string deep = neighbour;
  for (int level = 0; level < 32; ++level) deep += "/x";
  machine.tree.addGroup(deep);
  machine.tree.place(machine.app, deep);
  EXPECT_TRUE(failsWith("32 levels deep", [&] { machine.addApp(); }));
}

TEST_P(InItsHome, ALimitThatComesLaterIsReported) {
  machine.addApp();
  machine.tree.setCpus(home, "3");
  EXPECT_TRUE(anyMentions(machine.audit().losses, home + " may not use every CPU"));
}

TEST_P(InItsHome, ANeighboursNewListOutlastsAGrantThatComesBeforeTheAudit) {
  machine.addApp();
  machine.tree.setCpus(neighbour, "1-2");
  machine.setUnmanaged({0, 1, 3});
  machine.audit();
  EXPECT_EQ(machine.tree.effectiveCpus(neighbour), CpuList{1});
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_EQ(machine.tree.effectiveCpus(neighbour), (CpuList{1, 2}));
}

TEST_P(InItsHome, ANeighbourIsNarrowedOnlyOnceTheJournalCanBeSaved) {
  machine.addApp();
  const std::string late = parentOf(home) + "/late";
  machine.tree.addGroup(late);
  {
    const FullDisk full;
    EXPECT_THROW(machine.audit(), std::runtime_error);
  }
  machine.setUnmanaged({0});
  EXPECT_EQ(machine.tree.effectiveCpus(late), kAll);
  machine.audit();
  EXPECT_EQ(machine.tree.effectiveCpus(late), CpuList{0});
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_EQ(machine.tree.effectiveCpus(late), kAll);
}

TEST_P(EveryIsolation, RefusesAProcessThatMayNotUseEveryCpu) {
  machine.tree.setCpus(machine.appOrigin, "0-2");
  machine.tree.giveChildrenCpusets(parentOf(machine.appOrigin));
  EXPECT_TRUE(failsWith("may not use every CPU", [&] { machine.addApp(); }));
  EXPECT_EQ(machine.tree.groupOf(machine.app), machine.appOrigin);
}

TEST(SystemdIsolation, ReportsAProcessInTheRootGroup) {
  Machine machine(kSystemd);
  machine.tree.place(machine.other, "");
  machine.start();
  EXPECT_TRUE(anyMentions(machine.audit().losses, "is in the root cgroup"));
  EXPECT_TRUE(
      failsWith("in no systemd unit", [&] { machine.isolation->addUnmanaged(machine.other); }));
}

TEST(SystemdIsolation, IsChosenWhereOnlyTheCgroupsShowSystemd) {
  Machine machine(kV2);
  machine.tree.addGroup("/init.scope");
  machine.tree.place(1, "/init.scope");
  machine.start();
  EXPECT_FALSE(machine.tree.exists("/weft"));
}

TEST(ScopeIsolation, KeepsAProcessInItsCgroupOnV2BesideAnotherArbiter) {
  Machine machine(kScopeOnV2);
  const std::string& home = machine.appOrigin;
  const pid_t shell = kNoSuchProcess;
  machine.tree.place(shell, home);
  machine.tree.place(machine.other, home);
  machine.start();
  Journal secondJournal("second", machine.folder.path());
  const auto second = chooseIsolation(machine.tree, secondJournal, "second", true);

  const std::string group = machine.addApp();
  second->addUnmanaged(machine.other);
  EXPECT_EQ(parentOf(group), home);
  EXPECT_EQ(machine.tree.groupOf(machine.other), home + "/unmanaged-second");
  EXPECT_EQ(machine.tree.groupOf(shell), home);
  EXPECT_EQ(machine.tree.cpusOf(shell), kAll);

  ASSERT_TRUE(machine.crashAndRestore());
  second->setUnmanaged({0});
  second->followers().catchUp();
  EXPECT_EQ(machine.tree.cpusOf(machine.other), CpuList{0});

  machine.tree.place(machine.other, "");
  Findings findings;
  second->audit(/*thorough=*/false, findings);
  EXPECT_EQ(machine.tree.children(home), std::vector<std::string>{});
  EXPECT_FALSE(machine.tree.childrenHaveCpusets(home));
}

TEST(TopGroup, RefusesOnV1AProcessThatWouldLoseALimit) {
  for (const Arrangement& arrangement : {kScopeOnV1, kV1}) {
    for (const bool isMountedWithOthers : {true, false}) {
      Machine machine(arrangement, isMountedWithOthers);
      if (!isMountedWithOthers) machine.tree.store(machine.appOrigin, "cpuset.effective_mems", "1");
      machine.start();
      const char* reason = isMountedWithOthers ? "controller by itself" : "every memory node";
      EXPECT_TRUE(failsWith(reason, [&] { machine.addApp(); }));
      EXPECT_TRUE(failsWith(reason, [&] { machine.isolation->addUnmanaged(machine.app); }));
      EXPECT_EQ(machine.tree.groupOf(machine.app), machine.appOrigin);
    }
  }
}

}  // namespace
}  // namespace weft::arbiter
