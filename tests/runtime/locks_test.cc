// SpinLock, Mutex and SharedMutex.

#include <mutex>
#include <shared_mutex>

#include "test_runtime.h"

namespace weft::test {
namespace {

WEFT_AT_EACH_SIZE(Locks);

template <typename Lock>
void expectMutualExclusion() {
  Lock lock;
  long counter = 0;
  std::atomic<long> expected = 0;
  const Deadline end = 60ms;
  onThreads(6, 2, [&](int) {
    long rounds = 0;
    for (; rounds < 10 || !end.hasPassed(); ++rounds) {
      const std::lock_guard guard(lock);
      const long before = counter;
      if (rounds % 8 == 0 && currentCore() != kNoCore) yield();
      counter = before + 1;
    }
    expected += rounds;
  });
  EXPECT_EQ(counter, expected);
  ASSERT_TRUE(lock.try_lock());
  EXPECT_FALSE(lock.try_lock());
  lock.unlock();
}

TEST_P(Locks, SpinLockExcludes) { expectMutualExclusion<SpinLock>(); }
TEST_P(Locks, MutexExcludes) { expectMutualExclusion<Mutex>(); }
TEST_P(Locks, SharedMutexExcludes) { expectMutualExclusion<SharedMutex>(); }

TEST_P(Locks, TimedLockGivesUpAndLeavesTheMutexUsable) {
  Mutex mutex;
  std::unique_lock held(mutex);
  const ThreadId patient = start([&] { EXPECT_TRUE(std::unique_lock(mutex, 1h).owns_lock()); });
  onThreads(3, 1, [&](int) {
    EXPECT_FALSE(std::unique_lock(mutex, 2ms).owns_lock());
    EXPECT_FALSE(mutex.try_lock_until(std::chrono::system_clock::now() + 1ms));
  });
  held.unlock();
  join(patient);
}

TEST_P(Locks, AThreadThatRelocksAtOnceStarvesNoWaiter) {
  Mutex mutex;
  bool served = false;
  onUserThread([&] {
    std::unique_lock lock(mutex);
    const ThreadId waiter = start([&] {
      const std::lock_guard guard(mutex);
      served = true;
    });
    for (int round = 0; round < 10'000 && !served; ++round) {
      sleep(100us);
      lock.unlock();
      lock.lock();
    }
    EXPECT_TRUE(served);
    lock.unlock();
    join(waiter);
  });
}

TEST_P(Locks, ReadersShareAndNeverSeeHalfAWrite) {
  SharedMutex mutex;
  WaitGroup allInside(5);
  onThreads(4, 1, [&](int) {
    const std::shared_lock lock(mutex);
    allInside.done();
    EXPECT_TRUE(allInside.wait(30s));
    EXPECT_FALSE(mutex.try_lock());
  });

  // The readers overlap without a gap until the writers have finished.
  int first = 0;
  int second = 0;
  onThreads(6, 1, [&](int index) {
    for (int write = 0; index < 2 && write < 20; ++write) {
      const std::lock_guard lock(mutex);
      ++first;
      yield();
      EXPECT_FALSE(mutex.try_lock_shared());
      ++second;
    }
    for (bool finished = index < 2; !finished;) {
      const std::shared_lock lock(mutex);
      sleep(20us);
      EXPECT_EQ(first, second);
      finished = second == 40;
    }
  });
}

TEST(LocksDeathTest, UnlockingWhatIsNotLockedAborts) {
  EXPECT_DEATH(Mutex().unlock(), "not locked");
  EXPECT_DEATH(SharedMutex().unlock_shared(), "no reader holds");
  EXPECT_DEATH(WaitGroup().done(), "more often than add");
}

}  // namespace
}  // namespace weft::test
