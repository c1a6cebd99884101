// What becomes of the CPUs of others: pods, processes with an affinity, and partitions.
#include <filesystem>

#include "fake_machine.h"
#include "support/files.h"

namespace weft::arbiter {
namespace {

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
