// Full cores, crowds of threads, and running out of memory.

#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "sched/slot_table.h"
#include "test_runtime.h"
#include "thread/stack_arena.h"

namespace weft::test {
namespace {

using detail::kSlots;

// Fills every slot with a thread that keeps yielding.
class FullCores {
 public:
  FullCores() {
    while (const ThreadId thread = createThread([this] {
             while (!stop_) yield();
           })) {
      threads_.push_back(thread);
    }
  }
  ~FullCores() {
    stop_ = true;
    joinAll(threads_);
  }
  int size() const { return static_cast<int>(threads_.size()); }

 private:
  std::atomic<bool> stop_ = false;
  std::vector<ThreadId> threads_;
};

// Fields of /proc/self/statm, in bytes.
long memory(int field) {
  std::ifstream file("/proc/self/statm");
  long pages = 0;
  for (int index = 0; index <= field; ++index) file >> pages;
  return pages * ::getpagesize();
}
[[maybe_unused]] long mappedBytes() { return memory(0); }
long residentBytes() { return memory(1); }

TEST(Overload, CreationFailsCleanlyAndTheWaitingVariantGetsItsTurn) {
  const TestRuntime runtime(1);
  const auto captured = std::make_shared<int>(0);
  const FullCores full;
  EXPECT_EQ(full.size(), kSlots);
  EXPECT_FALSE(createThread([captured] { ++*captured; }));
  EXPECT_FALSE(createThreadOrWait([captured] { ++*captured; }, kDefaultClass, 0s));
  EXPECT_EQ(captured.use_count(), 1);

  join(createThreadOrWait([captured] { ++*captured; }));
  EXPECT_EQ(*captured, 1);
}

TEST(Overload, ACoreFullOfCreatorsDoesNotWaitForItself) {
  const TestRuntime runtime(1);
  std::atomic<int> children = 0;
  onThreads(3 * kSlots, 0, [&](int) {
    for (int child = 0; child < 3; ++child) join(createThreadOrWait([&] { ++children; }));
  });
  EXPECT_EQ(children, 9 * kSlots);
}

TEST(Overload, NoWakeUpIsDroppedWhileEverySlotIsTaken) {
  for (const int cores : {0, 2}) {
    const TestRuntime runtime(cores);
    std::atomic<int> woken = 0;
    std::vector<ThreadId> sleepers(300);
    for (ThreadId& sleeper : sleepers) sleeper = start([&] { woken += block() ? 1 : 0; });
    sleep(kUntilParked);
    const FullCores full;
    for (const ThreadId sleeper : sleepers) signal(sleeper);
    joinAll(sleepers);
    EXPECT_EQ(woken, 300);
  }
}

TEST(Overload, AWaiterMayBeInTheBacklogWhenItIsNotified) {
  const TestRuntime runtime(1);
  Mutex mutex;
  ConditionVariable condition;
  bool ready = false;
  std::atomic<int> waiting = 0;
  std::vector<ThreadId> waiters(300);
  for (ThreadId& waiter : waiters) {
    waiter = start([&] {
      std::unique_lock lock(mutex);
      ++waiting;
      condition.wait(lock, [&] { return ready; });
    });
  }
  await([&] { return waiting == 300; });
  sleep(kUntilParked);
  onUserThread([&] {
    // Stray signals make them runnable, in another order than the queue's, with no slots to go to.
    for (int index = 0; index < 300; ++index) signal(waiters[index * 7 % 300]);
    const std::lock_guard lock(mutex);
    ready = true;
    condition.notifyAll();
  });
  for (const ThreadId waiter : waiters) ASSERT_TRUE(join(waiter, 30s));
}

TEST(Overload, AFullCoreLeavesEvenIfTheOthersAreFullToo) {
  TestRuntime runtime(2);
  const FullCores full;
  EXPECT_GT(full.size(), kSlots);
  runtime.setCores(1);
  runtime.setCores(0);
  EXPECT_EQ(statistics().coreDecrements, 2);
  EXPECT_EQ(statistics().threadsCompleted, 0);
}

TEST(Slots, AThreadIsFoundThoughTheSlotsBelowItEmptiedDuringItsCreation) {
  const auto table = std::make_unique<detail::SlotTable>();
  table->open();
  for (int slot = 0; slot < 3; ++slot) ASSERT_EQ(table->claim().lowestFreeSlot(), slot);
  for (int slot = 0; slot < 2; ++slot) {
    table->handOff(slot, nullptr);
    ASSERT_EQ(table->findRunnable(0), slot);
    table->acceptHandoff(slot);
  }
  EXPECT_EQ(table->findRunnable(0), detail::SlotTable::kNone);
  table->handOff(2, nullptr);
  EXPECT_EQ(table->findRunnable(0), 2);
}

TEST(Slots, AHandoffReachesASlotWhetherItsLastThreadEndedOrLeft) {
  const auto table = std::make_unique<detail::SlotTable>();
  const auto threads = std::make_unique<std::array<detail::Thread, 3>>();
  table->open();
  // Returns the record that the thread displaces.
  const auto seat = [&](detail::Thread& thread) {
    table->handOff(table->claim().lowestFreeSlot(), &thread);
    EXPECT_EQ(table->findRunnable(0), 0);
    return table->acceptHandoff(0);
  };
  EXPECT_EQ(seat((*threads)[0]), nullptr);
  table->vacate(0, (*threads)[0].word);
  EXPECT_EQ(seat((*threads)[1]), &(*threads)[0]);
  EXPECT_EQ(table->evict(0).thread, &(*threads)[1]);
  EXPECT_EQ(seat((*threads)[2]), nullptr);
  EXPECT_EQ(&table->thread(0), &(*threads)[2]);
}

TEST(Slots, ASlowClaimantHidesNoThreadAboveIt) {
  const auto table = std::make_unique<detail::SlotTable>();
  table->open();
  table->claim();
  table->handOff(table->claim().lowestFreeSlot(), nullptr);
  EXPECT_EQ(table->refresh(), 2);
  EXPECT_EQ(table->findRunnable(0), 1);
}

TEST(Crowds, AHundredThousandBlockedThreadsTake16KiBEachAtMost) {
  // Without guard regions, the default vm.max_map_count allows about 32,000.
  const int count = isInstrumented()                              ? 1'000
                    : detail::StackArena::kernelHasGuardRegions() ? 100'000
                                                                  : 30'000;
  const TestRuntime runtime(1);
  const long before = residentBytes();
  Semaphore gate;
  std::atomic<int> waiting = 0;
  WaitGroup ended(count);
  onUserThread([&] {
    for (int index = 0; index < count; ++index) {
      createThreadOrWait([&] {
        ++waiting;
        gate.acquire();
        ended.done();
      });
    }
  });
  await([&] { return waiting == count; });
  const long peak = residentBytes();
  gate.release(count);
  EXPECT_TRUE(ended.wait(60s));
  RecordProperty("threads", count);
  RecordProperty("bytes_each", static_cast<int>((peak - before) / count));
  if (isInstrumented()) return;
  EXPECT_LE((peak - before) / count, 16 * 1024);
  // Spare stacks give their memory back.
  await([&] { return residentBytes() - before < (peak - before) / 2; });
}

// Sanitizers and emulators need address space of their own.
#if !defined(WEFT_ASAN) && !defined(WEFT_TSAN) && !defined(WEFT_EMULATED)
TEST(CrowdsDeathTest, RunningOutOfStacksIsExplainedAndSurvived) {
  const auto exhaust = [] {
    const TestRuntime runtime(1, {.stackSize = std::size_t{16} << 20});
    onUserThread([] { (void)std::make_unique<int>(); });
    const auto limit = static_cast<rlim_t>(mappedBytes() + (512L << 20));
    const rlimit addressSpace{limit, limit};
    ::setrlimit(RLIMIT_AS, &addressSpace);
    std::vector<ThreadId> threads;
    while (const auto thread = createThreadOrWait([] { block(); }, kDefaultClass, 200ms)) {
      threads.push_back(thread);
    }
    for (const ThreadId thread : threads) signal(thread);
    joinAll(threads);
    onUserThread([] { std::_Exit(0); });
  };
  EXPECT_EXIT(exhaust(), testing::ExitedWithCode(0), "refused a stack.*lower WEFT_STACK_SIZE");
}
#endif

}  // namespace
}  // namespace weft::test
