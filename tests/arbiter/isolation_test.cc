// Each arrangement of cpusets, on a fake cgroup tree.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "daemon/isolate/choose_isolation.h"
#include "daemon/isolate/restore.h"
#include "fake_hierarchy.h"
#include "support/files.h"
#include "testbed/temporary_directory.h"

namespace weft::arbiter {
namespace {

const CpuList kAll = {0, 1, 2, 3};
const CpuList kUnmanaged = {0, 1};
// Above the kernel's limit.
constexpr pid_t kNoSuchProcess = 5'000'000;

struct Arrangement {
  const char* name;
  int version;
  const char* scope;
  bool underSystemd;
};

constexpr Arrangement kScopeOnV1{"ScopeOnV1", 1, "demo", true};
constexpr Arrangement kScopeOnV2{"ScopeOnV2", 2, "demo", true};
constexpr Arrangement kV1{"V1", 1, "", true};
constexpr Arrangement kV2{"V2", 2, "", false};
constexpr Arrangement kSystemd{"Systemd", 2, "", true};

// A machine with an application and one other process, each in a cgroup of its own.
struct Machine {
  explicit Machine(const Arrangement& chosen, bool isMountedWithOthers = false)
      : arrangement(chosen), tree(folder.file("cgroup"), chosen.version, isMountedWithOthers) {
    journal.emplace(arrangement.scope, folder.path());
    tree.addGroup(appOrigin);
    tree.place(app, appOrigin);
    tree.addGroup(otherOrigin);
    tree.place(other, otherOrigin);
  }

  // Starts the daemon's isolation, and has it empty CPUs 2 and 3.
  void start() {
    isolation = chooseIsolation(tree, *journal, arrangement.scope, arrangement.underSystemd);
    const CpuList usable = tree.usableCpus();
    isolation->cpusets().setMachine(usable, {0});
    audit();
    setUnmanaged(common(kUnmanaged, usable));
  }

  void setUnmanaged(const CpuList& unmanaged) const {
    isolation->setUnmanaged(unmanaged);
    isolation->followers().catchUp();
  }

  Findings audit() const {
    Findings findings;
    isolation->audit(/*thorough=*/true, findings);
    return findings;
  }

  std::string addApp() const { return isolation->addApp(app); }

  // Undoes everything from the saved file alone, as the next start after a crash does.
  bool crashAndRestore() {
    isolation.reset();
    journal.reset();
    return restore(tree, journal.emplace(arrangement.scope, folder.path()));
  }

  // The daemon takes a task that /proc does not list for a kernel thread, so these two are real.
  const pid_t app = ::getpid();
  const pid_t other = ::getppid();
  const std::string appOrigin = "/weft.slice/cache.service";
  const std::string otherOrigin = "/system.slice/job.service";
  const Arrangement arrangement;
  testbed::TemporaryDirectory folder;
  FakeHierarchy tree;
  std::optional<Journal> journal;
  std::unique_ptr<Isolation> isolation;
};

template <typename Action>
testing::AssertionResult failsWith(const std::string& part, Action action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return testing::AssertionResult(std::string(error.what()).find(part) != std::string::npos)
           << error.what();
  }
  return testing::AssertionFailure() << "it did not fail";
}

bool anyMentions(const std::vector<std::string>& lines, const std::string& part) {
  return std::ranges::any_of(lines,
                             [&](auto& line) { return line.find(part) != std::string::npos; });
}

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

// A node on which the application is in one of so many pods.
class Pods : public testing::Test {
 protected:
  static std::string pod(int number) { return "/kubepods/burstable/pod" + std::to_string(number); }

  void start(int pods) {
    for (int number = 0; number < pods; ++number) machine.tree.addGroup(pod(number) + "/container");
    machine.tree.addGroup("/kubepods/besteffort/pod");
    machine.tree.place(machine.app, home);
    machine.start();
    group = machine.addApp();
  }

  int countOn(const CpuList& cpus, int pods) const {
    int count = 0;
    for (int number = 1; number < pods; ++number) {
      count += machine.tree.effectiveCpus(pod(number)) == cpus ? 1 : 0;
    }
    return count;
  }

  Machine machine{kSystemd};
  const std::string home = pod(0) + "/container";
  std::string group;
};

TEST_F(Pods, AGrantWaitsForNoneOfThemAndFrequentGrantsLeaveNoneOut) {
  constexpr int kPods = 20;
  start(kPods);
  machine.setUnmanaged(kAll);
  machine.isolation->setUnmanaged({0, 1, 2});
  EXPECT_EQ(machine.tree.cpusOf(machine.app), (CpuList{0, 1, 2}));
  EXPECT_EQ(countOn(kAll, kPods), kPods - 1);
  for (int step = 0; step < 2 * kPods; ++step) {
    machine.isolation->setUnmanaged({0, 1 + step % 2});
    machine.isolation->followers().step();
  }
  EXPECT_EQ(countOn(kAll, kPods), 0);
  for (const char* covered : {"/kubepods/besteffort/pod", "/kubepods/burstable/pod1/container"}) {
    EXPECT_FALSE(machine.journal->state().fences.contains(covered));
  }
}

TEST_F(Pods, ComeAndGoWhileTheyAreBeingNarrowed) {
  start(3);
  machine.isolation->setUnmanaged({0});
  std::filesystem::remove_all(machine.tree.path(pod(1)));
  machine.tree.addGroup(pod(3));
  EXPECT_EQ(machine.audit().losses, std::vector<std::string>{});
  EXPECT_EQ(machine.tree.effectiveCpus(pod(3)), CpuList{0});
  machine.isolation->followers().catchUp();
  EXPECT_EQ(machine.tree.effectiveCpus(pod(2)), CpuList{0});

  // As systemd does to an empty slice.
  machine.tree.store(pod(3), "cgroup.events", "populated 0\n");
  machine.tree.setCpus(pod(3), "");
  EXPECT_EQ(machine.audit().repairs, std::vector<std::string>{});
  EXPECT_EQ(machine.tree.effectiveCpus(pod(3)), CpuList{0});

  machine.tree.place(machine.app, machine.otherOrigin);
  std::filesystem::remove_all(machine.tree.path(pod(0)));
  EXPECT_EQ(machine.audit().losses, std::vector<std::string>{});
  EXPECT_TRUE(machine.crashAndRestore());
  EXPECT_FALSE(machine.tree.exists(pod(0)));
}

TEST_F(Pods, AProbeStaysOffALentCoreThatIsEmptied) {
  start(1);
  Cpusets& cpusets = machine.isolation->cpusets();
  machine.tree.place(machine.other, group + "/rest");
  cpusets.setExtraCpu(cpusets.find(group + "/rest"), 3, true);
  machine.audit();
  EXPECT_EQ(machine.tree.cpusOf(machine.app), (CpuList{0, 1, 3}));
  EXPECT_EQ(machine.tree.groupOf(machine.other), home + "/others");
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kUnmanaged);
}

// The second parameter says whether the kernel is older than Linux 6.2.
class OthersSettings : public testing::TestWithParam<std::tuple<Arrangement, bool>> {
 protected:
  void SetUp() override {
    if (std::get<1>(GetParam())) machine.tree.eraseAffinities();
  }
  CpuList affinityOfOther() const { return machine.tree.affinityOf(machine.other); }

  Machine machine{std::get<0>(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(
    , OthersSettings, testing::Combine(testing::Values(kScopeOnV2, kV1, kSystemd), testing::Bool()),
    [](const auto& test) { return std::get<0>(test.param).name + std::to_string(test.index); });

TEST_P(OthersSettings, AnAffinityHoldsWhileCoresComeAndGoAndAfterwards) {
  machine.start();
  machine.isolation->addUnmanaged(machine.other);
  machine.setUnmanaged(kAll);
  machine.tree.setAffinity(machine.other, {1, 2});
  machine.setUnmanaged({0, 1, 3});
  EXPECT_EQ(affinityOfOther(), CpuList{1});
  machine.setUnmanaged({0, 3});
  EXPECT_EQ(affinityOfOther(), (CpuList{0, 3}));
  machine.setUnmanaged(kAll);
  EXPECT_EQ(affinityOfOther(), (CpuList{1, 2}));

  machine.tree.setAffinity(machine.other, {0, 2});
  machine.setUnmanaged(kUnmanaged);
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_EQ(affinityOfOther(), (CpuList{0, 2}));
}

TEST_P(OthersSettings, IsolatedCpusAreOnlyForThoseWhoArePinnedToThem) {
  const CpuList housekeeping = {0, 1, 2};
  machine.tree.isolate({3});
  machine.tree.inherit(machine.app, housekeeping);
  machine.tree.setAffinity(machine.other, {3});
  EXPECT_EQ(machine.tree.usableCpus(), housekeeping);
  machine.start();
  machine.addApp();
  machine.isolation->addUnmanaged(machine.other);
  for (const CpuList& unmanaged : {CpuList{0}, housekeeping, kUnmanaged}) {
    machine.setUnmanaged(unmanaged);
    EXPECT_EQ(machine.tree.affinityOf(machine.app), unmanaged);
    EXPECT_EQ(affinityOfOther(), CpuList{3});
  }
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_EQ(machine.tree.affinityOf(machine.app), housekeeping);
  EXPECT_EQ(affinityOfOther(), CpuList{3});
}

TEST_P(OthersSettings, AnApplicationIsRefusedIfItsAffinityLacksACore) {
  machine.tree.setAffinity(machine.app, {0, 1, 2});
  machine.start();
  // Under --machine the missing CPU is hidden, since it is granted.
  EXPECT_TRUE(failsWith("leaves out CPU 3", [&] { machine.addApp(); }));
  EXPECT_EQ(machine.tree.groupOf(machine.app), machine.appOrigin);
  machine.setUnmanaged(kAll);
  EXPECT_EQ(machine.tree.affinityOf(machine.app), (CpuList{0, 1, 2}));
  machine.tree.setAffinity(machine.app, {1, 2, 3});
  EXPECT_NO_THROW(machine.addApp());
}

TEST(Partitions, AreLeftTheirCpusEvenIfTheyComeLater) {
  Machine machine(kSystemd);
  machine.tree.setCpus("/system.slice", "0-3");
  machine.start();
  machine.setUnmanaged(kAll);
  machine.tree.addGroup("/rt", "3");
  machine.tree.store("/rt", "cpuset.cpus.partition",
                     "root invalid (Cpu list in cpuset.cpus not exclusive)\n");
  EXPECT_EQ(machine.tree.usableCpus(), (CpuList{0, 1, 2}));
  machine.audit();
  EXPECT_EQ(support::readFile(machine.tree.path("/rt", "cpuset.cpus.partition")), "root\n");
  EXPECT_EQ(machine.tree.cpusOf(machine.app), (CpuList{0, 1, 2}));
  ASSERT_TRUE(machine.crashAndRestore());
  EXPECT_EQ(machine.tree.cpusOf(machine.other), (CpuList{0, 1, 2}));
  EXPECT_EQ(machine.tree.effectiveCpus("/rt"), CpuList{3});
}

TEST(Partitions, CanTakeAnEmptiedCpu) {
  Machine machine(kSystemd);
  machine.start();
  machine.tree.addGroup("/rt", "2-3");
  machine.audit();
  EXPECT_EQ(machine.tree.effectiveCpus("/rt"), kUnmanaged);
  machine.tree.store("/rt", "cpuset.cpus.partition", "root\n");
  machine.isolation->yieldToPartitions();
  EXPECT_EQ(machine.tree.usableCpus(), kUnmanaged);
  machine.audit();
  EXPECT_EQ(machine.tree.effectiveCpus("/rt"), (CpuList{2, 3}));
}

TEST(Partitions, TakeTheirCpusFromAnApplicationsSliceAndGiveThemBack) {
  Machine machine(kSystemd);
  machine.tree.setCpus("/weft.slice", "0-3");
  machine.start();
  machine.addApp();
  machine.tree.addGroup("/rt", "3");
  machine.tree.store("/rt", "cpuset.cpus.partition", "root\n");
  machine.audit();
  EXPECT_EQ(machine.tree.effectiveCpus("/weft.slice"), (CpuList{0, 1, 2}));
  std::filesystem::remove_all(machine.tree.path("/rt"));
  machine.audit();
  EXPECT_EQ(machine.tree.effectiveCpus("/weft.slice"), kAll);
}

TEST(Partitions, DoNotLeaveAnotherCgroupWithAListThatTheKernelIgnores) {
  Machine machine(kSystemd);
  machine.tree.addGroup("/rt", "3");
  machine.tree.store("/rt", "cpuset.cpus.partition", "root\n");
  machine.tree.setCpus("/system.slice", "2-3");
  machine.start();
  EXPECT_EQ(machine.tree.cpusOf(machine.other), kUnmanaged);
}

}  // namespace
}  // namespace weft::arbiter
