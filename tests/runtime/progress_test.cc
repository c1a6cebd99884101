// A seeded mix of creation, waits, cancellation and I/O while cores come and go, in which every
// thread must keep advancing. WEFT_STRESS_SEED and WEFT_STRESS_ROUNDS choose other runs and longer
// ones.
//
// No worker stops before all have done their rounds. So a worker that starves has no quiet moment
// in which to catch up, and the test names it and its operation.

#include <sys/socket.h>

#include <array>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <random>
#include <string>
#include <thread>

#include "test_runtime.h"
#include "test_sockets.h"

namespace weft::test {
namespace {

using Random = std::minstd_rand;

long setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stol(text) : otherwise;
}

// From far below the time at which a waiter is parked to above it.
Deadline soon(Random& random) { return 1us * (random() % (1 << random() % 12)); }

// What the workers compete for.
struct Commons {
  Mutex mutex;
  long guarded = 0;
  std::atomic<long> increments = 0;
  Semaphore permits{3};
  std::atomic<int> permitsOut = 0;
  // These are never ready, so only a stop ends a wait for them.
  Semaphore noPermits;
  Channel<int> noValues{1};
  std::atomic<bool> isOver = false;
};

// One thread's work, with a connection of its own. Any thread may read how far it has come.
class Worker {
 public:
  Worker(Commons& commons, Pair connection, unsigned seed)
      : commons_(commons), connection_(std::move(connection)), random_(seed) {
    if (seed % 3 == 0) {
      EXPECT_FALSE(connection_.second.readAhead());
    }
  }

  void run() {
    while (!commons_.isOver) {
      const int operation = static_cast<int>(random_() % kOperations.size());
      operation_ = operation;
      (this->*kOperations[operation].second)();
      ++rounds_;
    }
  }

  long rounds() const { return rounds_; }
  const char* operation() const { return kOperations[operation_].first; }

 private:
  ThreadClass anyClass() {
    const auto lot = random_() % 16;
    return lot == 0 ? kBackgroundClass : lot < 4 ? kOnCore2 : kDefaultClass;
  }

  void fanOut() {
    std::vector<Future<unsigned>> futures(random_() % 4 + 1);
    for (unsigned index = 0; index < futures.size(); ++index) {
      futures[index] = async([index] { return index; }, anyClass());
    }
    for (unsigned index = 0; index < futures.size(); ++index) {
      EXPECT_EQ(futures[index].get(), index);
    }
  }

  // The function runs if and only if the creation succeeds.
  void createOrGiveUp() {
    std::stop_source source;
    const ThreadId stopper = start([&] { source.request_stop(); });
    bool hasRun = false;
    const ThreadId thread =
        createThreadOrWait([&] { hasRun = true; }, anyClass(), soon(random_), source.get_token());
    joinAll({stopper, thread});
    EXPECT_EQ(hasRun, static_cast<bool>(thread));
  }

  void cancel() {
    std::stop_source source;
    const auto waitInVain = [this, kind = random_() % 5, stop = source.get_token()] {
      if (kind == 0) return !sleep(1h, stop);
      if (kind == 1) return !block({}, stop);
      if (kind == 2) return !commons_.noPermits.acquire({}, stop);
      if (kind == 3) return !commons_.noValues.receive({}, stop);
      return readText(connection_.second, {}, stop) == failure(ECANCELED);
    };
    Future<bool> waiter = async(waitInVain, anyClass());
    sleep(soon(random_));
    source.request_stop();
    EXPECT_TRUE(waiter.get());
  }

  // Reads that time out meanwhile must lose nothing.
  void exchange() {
    const std::string message = std::to_string(random_());
    const auto send = [&, delay = soon(random_)] {
      sleep(delay);
      EXPECT_TRUE(connection_.first.write(bytesOf(message)));
    };
    const ThreadId sender = start(send, anyClass());
    std::string text = readText(connection_.second, soon(random_));
    if (text == failure(ETIMEDOUT)) text = readText(connection_.second);
    EXPECT_EQ(text, message);
    join(sender);
  }

  void lock() {
    if (random_() % 2 == 0 || !commons_.mutex.try_lock_for(soon(random_))) commons_.mutex.lock();
    ++commons_.guarded;
    ++commons_.increments;
    commons_.mutex.unlock();
  }

  void takePermit() {
    if (random_() % 16 != 0) return;
    commons_.permits.acquire();
    EXPECT_LE(++commons_.permitsOut, 3);
    yield();
    --commons_.permitsOut;
    commons_.permits.release();
  }

  void keepBusy() {
    for (auto turns = random_() % 16; turns > 0; --turns) yield();
    // Long enough for an idle core to take over.
    if (random_() % 256 == 0) spinFor(1500us);
  }

  static constexpr std::array<std::pair<const char*, void (Worker::*)()>, 7> kOperations{{
      {"fanOut", &Worker::fanOut},
      {"createOrGiveUp", &Worker::createOrGiveUp},
      {"cancel", &Worker::cancel},
      {"exchange", &Worker::exchange},
      {"lock", &Worker::lock},
      {"takePermit", &Worker::takePermit},
      {"keepBusy", &Worker::keepBusy},
  }};

  Commons& commons_;
  Pair connection_;
  Random random_;
  std::atomic<int> operation_ = 0;
  std::atomic<long> rounds_ = 0;
};

// The most cores, what they do when idle, and whether they use io_uring.
using Progress = testing::TestWithParam<std::tuple<int, Mode, bool>>;
INSTANTIATE_TEST_SUITE_P(Cores, Progress,
                         testing::Values(std::tuple(1, Mode::kDedicated, true),
                                         std::tuple(2, Mode::kAuto, false),
                                         std::tuple(3, Mode::kLend, true)));

TEST_P(Progress, EveryThreadAdvancesWhileAllOthersKeepWorking) {
  const auto [cores, mode, ioUring] = GetParam();
  const auto seed = static_cast<unsigned>(setting("WEFT_STRESS_SEED", 1)) * 1000;
  const long rounds = setting("WEFT_STRESS_ROUNDS", isInstrumented() ? 4 : 25);
  TestRuntime runtime(cores, {.ioUring = ioUring, .mode = mode});

  // They are more than the cores have slots for, and the last few are plain kernel threads.
  constexpr int kWorkers = 200;
  constexpr int kPlainWorkers = 2;
  Commons commons;
  Listener listener;
  std::deque<Worker> workers;
  for (int index = 0; index < kWorkers; ++index) {
    workers.emplace_back(commons, listener.connectedPair(), seed + index + 1);
  }
  std::thread team([&] {
    onThreads(kWorkers - kPlainWorkers, kPlainWorkers, [&](int index) { workers[index].run(); });
  });

  std::vector<long> seen(kWorkers, -1);
  std::vector<Deadline> patience(kWorkers);
  Random random(seed);
  for (long slowest = 0; slowest < rounds || statistics().coreDecrements < 4;) {
    runtime.offerCores(static_cast<int>(random() % (cores + 1)));
    sleep(1us * (random() % 5000));
    slowest = rounds;
    for (int index = 0; index < kWorkers; ++index) {
      const long done = workers[index].rounds();
      slowest = std::min(slowest, done);
      if (std::exchange(seen[index], done) != done) patience[index] = 40s;
      if (!patience[index].hasPassed()) continue;
      ADD_FAILURE() << "with seed " << seed / 1000 << ", worker " << index << " is stuck in "
                    << workers[index].operation() << " after " << done << " rounds";
      std::abort();
    }
  }
  commons.isOver = true;
  team.join();
  EXPECT_EQ(commons.guarded, commons.increments);
  await([] {
    const Statistics total = statistics();
    return total.threadsCompleted == total.threadsCreated;
  });
}

}  // namespace
}  // namespace weft::test
