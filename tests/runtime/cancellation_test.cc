// Stop tokens and deadlines in every kind of wait.

#include <mutex>
#include <random>
#include <shared_mutex>
#include <thread>

#include "test_runtime.h"

namespace weft::test {
namespace {

WEFT_AT_EACH_SIZE(Cancellation);

// One of each thing to wait for. None of them happens by itself.
struct Obstacles {
  using Wait = std::function<bool(Deadline, const std::stop_token&)>;

  Obstacles() {
    held.lock();
    written.lock();
    read.lock_shared();
    full.send(0);
  }
  ~Obstacles() {
    held.unlock();
    written.unlock();
    read.unlock_shared();
    signal(running.thread());
    running.get();
  }

  std::vector<std::pair<const char*, Wait>> waits() {
    using Stop = const std::stop_token&;
    return {
        {"sleep", [](Deadline time, Stop stop) { return sleep(time, stop) && !time.hasPassed(); }},
        {"block", [](Deadline time, Stop stop) { return block(time, stop); }},
        {"join", [&](Deadline time, Stop stop) { return join(running.thread(), time, stop); }},
        {"async", [&](Deadline time, Stop stop) { return running.wait(time, stop); }},
        {"promise", [&](Deadline time, Stop stop) { return promised.wait(time, stop); }},
        {"send", [&](Deadline time, Stop stop) { return full.send(1, time, stop); }},
        {"receive",
         [&](Deadline time, Stop stop) { return empty.receive(time, stop).has_value(); }},
        {"mutex", [&](Deadline time, Stop stop) { return held.try_lock_until(time, stop); }},
        {"writer after writer",
         [&](Deadline time, Stop stop) { return written.try_lock_until(time, stop); }},
        {"writer after reader",
         [&](Deadline time, Stop stop) { return read.try_lock_until(time, stop); }},
        {"reader",
         [&](Deadline time, Stop stop) { return written.try_lock_shared_until(time, stop); }},
        {"semaphore", [&](Deadline time, Stop stop) { return semaphore.acquire(time, stop); }},
        {"wait group", [&](Deadline time, Stop stop) { return work.wait(time, stop); }},
        {"condition",
         [&](Deadline time, Stop stop) {
           std::unique_lock lock(mutex);
           return changed.waitUntil(lock, time, stop, [] { return false; });
         }},
        {"select",
         [&](Deadline time, Stop stop) {
           return select(onReceive(empty, [](auto) { return true; }),
                         onSend(full, 1, [](bool) { return true; }),
                         onDeadline(time, [] { return false; }),
                         onStop(stop, [] { return false; }));
         }},
    };
  }

  Mutex held;
  SharedMutex written;
  SharedMutex read;
  Mutex mutex;
  ConditionVariable changed;
  Semaphore semaphore;
  WaitGroup work{1};
  Channel<int> full{1};
  Channel<int> empty{1};
  Future<bool> running = async([] { return block(); });
  Promise<int> promise;
  Future<int> promised = promise.getFuture();
};

// Makes every wait on a user thread and on a plain one, all at once, and expects each to give up.
void expectAllGiveUp(Deadline deadline, const std::stop_token& stop) {
  Obstacles obstacles;
  const auto waits = obstacles.waits();
  const int count = static_cast<int>(waits.size());
  onThreads(count, count, [&](int index) {
    const auto& [name, wait] = waits[index % count];
    EXPECT_FALSE(wait(deadline, stop)) << name;
    EXPECT_TRUE(deadline.hasPassed() || stop.stop_requested()) << name;
    // Nothing of the stop is left to end the thread's next wait.
    const Deadline nap = 200us;
    EXPECT_TRUE(sleep(nap, std::stop_source().get_token()));
    EXPECT_TRUE(nap.hasPassed()) << name;
  });
}

TEST_P(Cancellation, EveryWaitEndsAtAStopOrItsDeadline) {
  std::stop_source source;
  expectAllGiveUp(2ms, source.get_token());

  const ThreadId stopper = start([&] {
    sleep(2 * kUntilParked);
    source.request_stop();
  });
  expectAllGiveUp({}, source.get_token());
  join(stopper);
  expectAllGiveUp(1h, source.get_token());
}

TEST(CancellationBeforehand, CallsThatTakeFailAndCallsThatWatchReport) {
  const TestRuntime runtime(1);
  std::stop_source source;
  source.request_stop();
  const std::stop_token stop = source.get_token();
  Mutex mutex;
  SharedMutex shared;
  Semaphore semaphore(1);
  Channel<std::unique_ptr<int>> channel(2);
  channel.send(nullptr);
  auto value = std::make_unique<int>(1);
  signal(thisThread());

  EXPECT_FALSE(mutex.try_lock_until({}, stop));
  EXPECT_FALSE(shared.try_lock_until({}, stop));
  EXPECT_FALSE(shared.try_lock_shared_until({}, stop));
  EXPECT_FALSE(semaphore.acquire({}, stop));
  EXPECT_FALSE(channel.receive({}, stop));
  EXPECT_FALSE(channel.send(std::move(value), {}, stop));
  EXPECT_NE(value, nullptr);  // NOLINT(bugprone-use-after-move)
  EXPECT_FALSE(block({}, stop));

  EXPECT_TRUE(block(0s, {}));
  EXPECT_TRUE(semaphore.tryAcquire());
  EXPECT_TRUE(channel.receive(0s));
  EXPECT_TRUE(std::unique_lock(shared, 0s).owns_lock());
  EXPECT_TRUE(std::shared_lock(shared, 0s).owns_lock());

  auto ended = async([] {});
  ended.wait();
  EXPECT_TRUE(ended.wait({}, stop));
  EXPECT_TRUE(WaitGroup().wait({}, stop));
  std::unique_lock lock(mutex);
  EXPECT_TRUE(ConditionVariable().wait(lock, stop, [] { return true; }));
}

// The waiter destroys all that it waited with as soon as the wait returns, while the stop request
// and the wake-up may both be under way.
TEST_P(Cancellation, AStopThatRacesAWakeUpLosesNoPermit) {
  const Deadline end = 30ms;
  onThreads(2, 1, [&](int) {
    for (int round = 0; round < 20 || !end.hasPassed(); ++round) {
      std::stop_source source;
      auto semaphore = std::make_unique<Semaphore>();
      const ThreadId releaser = start([permits = semaphore.get()] { permits->release(); });
      const ThreadId stopper = start([source] { source.request_stop(); });
      if (!semaphore->acquire({}, source.get_token())) {
        ASSERT_TRUE(semaphore->acquire(30s));
      }
      EXPECT_FALSE(semaphore->tryAcquire());
      semaphore.reset();
      joinAll({releaser, stopper});
    }
  });
}

// One thread holds `lock` nearly all the time, and takes it again as soon as it has let go.
template <typename Lock>
void expectServedBesideAHog(bool (*take)(Lock&, const std::stop_token&)) {
  Lock lock;
  std::atomic<bool> served = false;
  const std::stop_source never;
  onUserThread(
      [&] {
        std::unique_lock held(lock);
        const ThreadId waiter = start([&] { served = take(lock, never.get_token()); }, kOnCore1);
        for (int round = 0; round < 1000 && !served; ++round) {
          sleep(100us);
          held.unlock();
          held.lock();
        }
        EXPECT_TRUE(served);
        held.unlock();
        join(waiter);
      },
      kOnCore1);
}

TEST(LockFairness, AWaiterThatCanGiveUpIsServedLikeAnyOther) {
  const TestRuntime runtime(1);
  const auto timed = [](auto& lock, const std::stop_token&) {
    return std::unique_lock(lock, 1h).owns_lock();
  };
  const auto stoppable = [](auto& lock, const std::stop_token& stop) {
    return lock.try_lock_until({}, stop) && (lock.unlock(), true);
  };
  expectServedBesideAHog<Mutex>(timed);
  expectServedBesideAHog<Mutex>(stoppable);
  expectServedBesideAHog<SharedMutex>(timed);
  expectServedBesideAHog<SharedMutex>(stoppable);
  expectServedBesideAHog<SharedMutex>([](SharedMutex& lock, const std::stop_token&) {
    return std::shared_lock(lock, 1h).owns_lock();
  });
}

TEST(LockFairness, AWaiterThatWasPromisedTheMutexCanStillGiveUp) {
  const TestRuntime runtime(1);
  onUserThread(
      [] {
        Mutex mutex;
        std::stop_source source;
        mutex.lock();
        auto waiter = async([&] { return mutex.try_lock_until({}, source.get_token()); }, kOnCore1);
        sleep(1ms);
        mutex.unlock();
        const bool overtook = mutex.try_lock();
        sleep(1ms);
        source.request_stop();
        EXPECT_NE(waiter.get(), overtook);
        mutex.unlock();
        ASSERT_TRUE(mutex.try_lock());
        mutex.unlock();
      },
      kOnCore1);
}

TEST(LockFairness, AWriterThatGivesUpLetsInTheReadersBehindIt) {
  const TestRuntime runtime(2);
  SharedMutex mutex;
  std::stop_source source;
  const std::shared_lock reading(mutex);
  auto writer = async([&] { return mutex.try_lock_until({}, source.get_token()); });
  await([&] { return !std::shared_lock(mutex, std::try_to_lock).owns_lock(); });
  auto reader = async([&] { const std::shared_lock lock(mutex); });
  EXPECT_FALSE(reader.wait(2ms));
  source.request_stop();
  EXPECT_FALSE(writer.get());
  EXPECT_TRUE(reader.wait(30s));
}

// Readers and writers give up at random moments, beside some that never do, while cores come and
// go.
TEST_P(Cancellation, LocksStayExclusiveWhileWaitersGiveUp) {
  SharedMutex shared;
  Mutex mutex;
  int first = 0;
  int second = 0;
  int underMutex = 0;
  std::atomic<int> mutexHolds = 0;
  const Deadline end = 50ms;
  onThreads(8, 2, [&](int index) {
    std::minstd_rand random(index + 1);
    for (int round = 0; round < 20 || !end.hasPassed(); ++round) {
      if (index == 9) runtime_.offerCores(static_cast<int>(random() % (GetParam() + 1)));
      std::stop_source source;
      const std::stop_token stop = source.get_token();
      const auto patience = std::chrono::microseconds(random() % 30);
      const Deadline deadline = index % 3 == 1 ? Deadline(patience) : Deadline();
      const ThreadId stopper =
          index % 3 == 2 ? start([source] { source.request_stop(); }) : ThreadId();
      const auto choice = random() % 3;
      if (choice == 0 && shared.try_lock_until(deadline, stop)) {
        ++first;
        yield();
        ++second;
        shared.unlock();
      } else if (choice == 1 && shared.try_lock_shared_until(deadline, stop)) {
        yield();
        EXPECT_EQ(first, second);
        shared.unlock_shared();
      } else if (choice == 2 && mutex.try_lock_until(deadline, stop)) {
        const int before = underMutex;
        yield();
        underMutex = before + 1;
        ++mutexHolds;
        mutex.unlock();
      }
      join(stopper);
    }
  });
  EXPECT_EQ(underMutex, mutexHolds);
  EXPECT_TRUE(std::unique_lock(mutex, std::try_to_lock).owns_lock());
  // A permit that was left behind would let one of these in.
  {
    const std::unique_lock writing(shared, std::try_to_lock);
    ASSERT_TRUE(writing.owns_lock());
    EXPECT_FALSE(shared.try_lock_shared_for(0s));
  }
  const std::shared_lock reading(shared);
  EXPECT_FALSE(shared.try_lock_for(0s));
}

// The standard's destructor would block the only core here, and so the thread that lets the
// requester go on.
TEST(StopCallback, WaitingForAnotherKernelThreadsCallbackLeavesTheCoreFree) {
  const TestRuntime runtime(1);
  std::stop_source source;
  std::atomic<bool> entered = false;
  std::atomic<bool> mayReturn = false;
  bool returned = false;
  onUserThread(
      [&] {
        std::jthread requester;
        {
          const detail::StopCallback callback(source.get_token(), [&] {
            entered = true;
            spinUntil(mayReturn);
            returned = true;
          });
          requester = std::jthread([&] { source.request_stop(); });
          await([&] { return entered.load(); });
          start([&] { mayReturn = true; }, kOnCore1);
        }
        EXPECT_TRUE(returned);
      },
      kOnCore1);
}

}  // namespace
}  // namespace weft::test
