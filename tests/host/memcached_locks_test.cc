// How memcached's workers wait for locks. The host library takes this program for it by its name.

#include <array>
#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "event_loop.h"
#include "helpers/conditions.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

// Has a worker ask for a lock that stays taken until another has had 100 turns, and then for
// `further`. Returns whether the first was still a user thread when it got the lock.
template <typename Lock>
bool staysOnCoreWaitingFor(std::chrono::milliseconds further) {
  Lock lock;
  std::unique_lock held(lock);
  std::atomic<bool> asking = false;
  bool released = false;
  bool onCore = false;
  auto waiter = startWorker([&] {
    Loop loop;
    loop.turn();
    // An event must not end the wait.
    loop.ring();
    asking = true;
    const std::lock_guard mine(lock);
    onCore = isOnCore();
    EXPECT_TRUE(released);
  });
  EXPECT_TRUE(eventually([&] { return asking.load(); }));
  startWorker([] {
    Loop loop;
    for (int turn = 0; turn < 100; ++turn) loop.turn();
  });
  std::this_thread::sleep_for(further);
  released = true;
  held.unlock();
  waiter.join();
  return onCore;
}

// Each of these is tried again, because a stall can make a short wait long, or a long one short.

TEST(MemcachedLocks, AWorkerWaitsForAMutexAsAUserThreadWhileOthersRun) {
  EXPECT_TRUE(eventually([] { return staysOnCoreWaitingFor<std::mutex>(2ms); }));
}

TEST(MemcachedLocks, AWorkerReturnsToItsKernelThreadForAMutexThatStaysTaken) {
  EXPECT_TRUE(eventually([] { return !staysOnCoreWaitingFor<std::mutex>(150ms); }));
}

TEST(MemcachedLocks, AWorkerReturnsToItsKernelThreadForOtherLocks) {
  EXPECT_TRUE(eventually([] { return !staysOnCoreWaitingFor<std::shared_mutex>(2ms); }));
}

TEST(MemcachedLocks, WorkersThatHoldOneMutexAndWaitForAnotherAllFinish) {
  constexpr int kWorkers = 5;
  constexpr int kRounds = 200;
  std::mutex outer;
  std::mutex inner;
  int count = 0;
  {
    const std::jthread maintainer([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(100us)) {
        const std::lock_guard lock(inner);
        std::this_thread::sleep_for(200us);
      }
    });
    std::array<std::jthread, kWorkers> workers;
    for (auto& worker : workers) {
      worker = startWorker([&] {
        Loop loop;
        for (int round = 0; round < kRounds; ++round) {
          loop.turn();
          const std::lock_guard first(outer);
          const std::lock_guard second(inner);
          ++count;
        }
      });
    }
  }
  EXPECT_EQ(count, kWorkers * kRounds);
}

}  // namespace
}  // namespace weft::test
