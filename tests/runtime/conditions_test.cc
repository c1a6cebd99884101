// ConditionVariable, Semaphore, WaitGroup and Channel.

#include <mutex>
#include <stdexcept>
#include <string>

#include "test_runtime.h"

namespace weft::test {
namespace {

WEFT_AT_EACH_SIZE(Conditions);

// Threads that wait on one condition, in a known order.
struct Waiters {
  // Returns once the new thread is queued.
  ThreadId add(char name) {
    const int before = count();
    const ThreadId thread = start([this, name] {
      std::unique_lock lock(mutex);
      ++queued;
      condition.wait(lock);
      woken += name;
    });
    await([&] { return count() > before; });
    return thread;
  }
  int count() {
    const std::lock_guard lock(mutex);
    return queued;
  }

  Mutex mutex;
  ConditionVariable condition;
  int queued = 0;
  std::string woken;
};

TEST_P(Conditions, WaitersWakeOldestFirstAndOnlyWhenNotified) {
  Waiters waiters;
  const std::vector threads{waiters.add('a'), waiters.add('b'), waiters.add('c'), waiters.add('c')};
  for (const ThreadId thread : threads) signal(thread);
  for (const int index : {0, 1}) {
    EXPECT_FALSE(join(threads[index], 1ms));
    waiters.condition.notifyOne();
    join(threads[index]);
  }
  waiters.condition.notifyAll();
  joinAll(threads);
  EXPECT_EQ(waiters.woken, "abcc");
}

TEST_P(Conditions, ATimedOutWaitSwallowsNoNotification) {
  Waiters waiters;
  onThreads(3, 1, [&](int index) {
    std::unique_lock lock(waiters.mutex);
    EXPECT_FALSE(waiters.condition.waitFor(lock, 100us + index * 1ms));
    EXPECT_FALSE(waiters.condition.waitFor(lock, 100us, [] { return false; }));
    EXPECT_TRUE(lock.owns_lock());
  });
  const ThreadId waiter = waiters.add('a');
  waiters.condition.notifyOne();
  EXPECT_TRUE(join(waiter, 30s));
}

TEST_P(Conditions, AWaitWithNoTimeLeftStillLetsOthersHaveTheMutex) {
  onUserThread([] {
    Waiters waiters;
    std::unique_lock lock(waiters.mutex);
    const ThreadId other = start([&] { (void)waiters.count(); });
    while (!join(other, 0s)) EXPECT_FALSE(waiters.condition.waitFor(lock, 0s));
  });
}

// With a second waiter behind it, the notification must reach exactly one of the two.
TEST_P(Conditions, ATimeoutRacingANotificationResumesOnce) {
  const Deadline end = 100ms;
  for (int round = 0; round < 10 || !end.hasPassed(); ++round) {
    Waiters waiters;
    const auto deadline = Clock::now() + 600us + round % 8 * 100us;
    bool notified = false;
    const ThreadId timed = start([&] {
      std::unique_lock lock(waiters.mutex);
      ++waiters.queued;
      notified = waiters.condition.waitUntil(lock, deadline);
      lock.unlock();
      lock.lock();
      ConditionVariable other;
      EXPECT_FALSE(other.waitFor(lock, 100us)) << "a second wake-up landed in the next wait";
    });
    await([&] { return waiters.count() == 1; });
    const ThreadId patient = waiters.add('p');
    spinFor(deadline - Clock::now() + (round % 21 - 10) * 1us);
    waiters.condition.notifyOne();
    join(timed);
    if (notified) {
      EXPECT_FALSE(join(patient, 100us));
      waiters.condition.notifyOne();
    }
    ASSERT_TRUE(join(patient, 30s));
  }
}

TEST_P(Conditions, TimeoutsNeitherLoseNorInventPermits) {
  Semaphore semaphore(3);
  std::atomic<int> holders = 0;
  const Deadline end = 80ms;
  onThreads(8, 2, [&](int index) {
    for (int round = 0; round < 10 || !end.hasPassed(); ++round) {
      if (!semaphore.acquire(1us * (1 << (round + index) % 11))) continue;
      EXPECT_LE(++holders, 3);
      sleep(10us);
      --holders;
      semaphore.release();
    }
  });
  int permits = 0;
  while (semaphore.tryAcquire()) ++permits;
  EXPECT_EQ(permits, 3);
}

TEST_P(Conditions, AWaitGroupMayBeFreedAsSoonAsItsWaitReturns) {
  onThreads(2, 1, [](int) {
    for (int round = 0; round < 30; ++round) {
      auto group = std::make_unique<WaitGroup>();
      int results[3] = {};
      group->add(3);
      EXPECT_FALSE(group->wait(0s));
      for (int& result : results) {
        start([&result, pointer = group.get()] {
          result = 1;
          pointer->done();
        });
      }
      EXPECT_TRUE(group->wait());
      group.reset();
      EXPECT_EQ(results[0] + results[1] + results[2], 3);
    }
  });
}

TEST_P(Conditions, AChannelDeliversEachValueOnceAndInItsSendersOrder) {
  constexpr int kValues = 200;
  Channel<std::unique_ptr<int>> channel(4);
  std::atomic<int> sending = 3;
  std::vector<std::atomic<int>> deliveries(3 * kValues);
  // Even indexes send and odd ones receive, so each side has a plain thread.
  onThreads(4, 2, [&](int index) {
    if (index % 2 == 0) {
      for (int value = 0; value < kValues; ++value) {
        EXPECT_TRUE(channel.send(std::make_unique<int>(index / 2 * kValues + value)));
      }
      if (--sending == 0) channel.close();
      return;
    }
    int last[] = {-1, -1, -1};
    while (const auto value = channel.receive()) {
      EXPECT_LT(std::exchange(last[**value / kValues], **value), **value);
      ++deliveries[**value];
    }
  });
  for (const auto& count : deliveries) ASSERT_EQ(count, 1);
}

TEST(Channels, AreBoundedAndKeepTheirValuesWhenClosed) {
  EXPECT_THROW(Channel<int>(0), std::invalid_argument);
  const TestRuntime runtime(1);
  Channel<std::string> channel(1);
  EXPECT_FALSE(channel.receive(1ms));
  const std::string kept = "kept";
  EXPECT_TRUE(channel.send(kept));
  EXPECT_FALSE(channel.send("late", 1ms));
  auto blocked = async([&] { return channel.send("refused"); });
  EXPECT_FALSE(join(blocked.thread(), kUntilParked));
  channel.close();
  EXPECT_FALSE(blocked.get());
  EXPECT_EQ(channel.receive(), kept);
  EXPECT_FALSE(channel.receive());
}

}  // namespace
}  // namespace weft::test
