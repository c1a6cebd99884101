// What many threads, timers and sockets cost. These tests count turns and bytes, and never time.

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>

#include "sched/run_ref.h"
#include "test_runtime.h"
#include "test_sockets.h"
#include "thread/stack_arena.h"

namespace weft::test {
namespace {

// Without guard regions, the default vm.max_map_count allows about 32,000 threads.
int mostThreads() {
  return isInstrumented() ? 500 : detail::StackArena::kernelHasGuardRegions() ? 100'000 : 15'000;
}

long residentBytes() {
  long size = 0;
  long resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * ::getpagesize();
}

// Runs `body` on `count` threads, which all start it at once. Each may take `turnsEach` turns in
// all, together with the threads that it creates, and a few pages of memory. Both bounds are far
// below what a cost that grows with the number of threads would come to.
void expectProportion(int count, int turnsEach, const std::function<void(int index)>& body) {
  const long before = residentBytes();
  TestRuntime runtime(2, {.lend = true});
  WaitGroup gate(1);
  WaitGroup ended(count);
  onUserThread([&] {
    for (int index = 0; index < count; ++index) {
      createThreadOrWait([&, index] {
        gate.wait();
        body(index);
        ended.done();
      });
    }
  });
  gate.done();
  ASSERT_TRUE(ended.wait(100s));
  // Spare stacks keep their memory for a second.
  const long bytesEach = (residentBytes() - before) / count;
  runtime.setCores(0);
  EXPECT_LE(statistics().threadsRun, std::int64_t{turnsEach} * count) << count << " threads";
  if (!isInstrumented()) {
    EXPECT_LE(bytesEach, 6 * ::getpagesize()) << count << " threads";
  }
}

TEST(Proportion, ThreadsThatEachCreateAnother) {
  for (const int count : {mostThreads() / 10, mostThreads()}) {
    expectProportion(count, 8, [](int index) {
      if (async([index] { return index; }).get() != index) ADD_FAILURE();
    });
  }
}

TEST(Proportion, TimersThatExpireAndTimersThatAreCancelled) {
  for (const int count : {mostThreads() / 10, mostThreads()}) {
    WaitGroup slept(count);
    expectProportion(count, 6, [&](int index) {
      sleep(2ms + 1us * (index * 7919L % 20'000));
      slept.done();
      if (!slept.wait(1h + 1ms * index)) ADD_FAILURE();
    });
  }
}

// Whether the core uses io_uring, and whether the sockets are read ahead.
using IdleSockets = testing::TestWithParam<std::pair<bool, bool>>;
INSTANTIATE_TEST_SUITE_P(Backends, IdleSockets,
                         testing::Values(std::pair(false, false), std::pair(true, false),
                                         std::pair(true, true)));

TEST_P(IdleSockets, WakeNoThreadWhenTheirCoreLeavesAndStillWorkAfterwards) {
  constexpr int kPairs = 200;
  TestRuntime runtime(1, {.lend = true, .ioUring = GetParam().first});
  Listener listener;
  std::deque<Pair> pairs;
  std::vector<ThreadId> echoes;
  for (int index = 0; index < kPairs; ++index) {
    Descriptor& socket = pairs.emplace_back(listener.connectedPair()).second;
    if (GetParam().second) {
      ASSERT_FALSE(socket.readAhead());
    }
    echoes.push_back(start([&socket, waitsToWrite = index % 2 == 0] {
      // A socket that has once been full is watched for room too.
      const std::vector<std::byte> flood(waitsToWrite ? 1 << 17 : 0);
      const int small = 4096;
      ::setsockopt(socket.fd(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
      EXPECT_TRUE(socket.write(flood));
      for (std::string text; !(text = readText(socket)).empty();) {
        EXPECT_TRUE(socket.write(bytesOf(text)));
      }
    }));
  }
  // Returns the number of turns so far, once the threads have stopped taking any.
  const auto settle = [] {
    const auto cores = detail::RunPart<detail::CoreTable>::get().all();
    std::int64_t turns = -1;
    await([&] {
      sleep(kUntilParked);
      const std::int64_t earlier = std::exchange(turns, statistics().threadsRun);
      return turns == earlier && std::ranges::all_of(cores, [](detail::Dispatcher* core) {
               return core->slots().state().isAsleep() || core->slots().state().isClosed();
             });
    });
    return turns;
  };
  const auto echoEach = [&] {
    for (Pair& pair : pairs) EXPECT_TRUE(pair.first.write(bytesOf("hello")));
    for (Pair& pair : pairs) EXPECT_EQ(readText(pair.first, 30s), "hello");
  };

  // Half of the threads wait for room while their core leaves.
  settle();
  runtime.setCores(0);
  std::vector<std::byte> flood(1 << 17);
  for (int index = 0; index < kPairs; index += 2) {
    for (std::span<std::byte> rest = flood; !rest.empty();) {
      const auto count = pairs[index].first.read(rest, 30s);
      ASSERT_TRUE(count);
      rest = rest.subspan(count.value);
    }
  }

  for (int round = 0; round < 2; ++round) {
    runtime.setCores(1);
    // The first echo takes a socket from the shared core, and the second finds it on the new one.
    echoEach();
    echoEach();
    const std::int64_t before = settle();
    runtime.setCores(0);
    EXPECT_LT(settle() - before, kPairs / 4);
    echoEach();
  }
  for (Pair& pair : pairs) EXPECT_FALSE(pair.first.close());
  joinAll(echoes);
}

TEST(Proportion, Sockets) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  const int most = static_cast<int>(std::min<rlim_t>(mostThreads() / 5, files.rlim_cur - 200));
  for (const int count : {most / 20 * 2, most / 2 * 2}) {
    std::vector<int> ends(count);
    for (int index = 0; index < count; index += 2) {
      ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, &ends[index]), 0);
    }
    // One end of each pair sends when all are open, and then waits for the other to close.
    WaitGroup adopted(count);
    expectProportion(count, 14, [&](int index) {
      Descriptor socket = Descriptor::adopt(ends[index]).value;
      adopted.done();
      if (index % 2 == 1) {
        adopted.wait();
        EXPECT_TRUE(socket.write(bytesOf("ping")));
      }
      EXPECT_EQ(readText(socket), index % 2 == 0 ? "ping" : "");
    });
  }
}

// Counts how many of its kind exist.
struct Counted {
  Counted() { ++living; }
  ~Counted() { --living; }
  int number = 0;
  static inline std::atomic<int> living = 0;
};

TEST(Proportion, TheValuesOfThreadLocalsThatAreGoneDoNotPileUp) {
  const TestRuntime runtime(0);
  for (const int lasting : {1, 1000}) {
    onThreads(lasting == 1 ? 1 : 0, lasting == 1 ? 0 : 1, [&](int) {
      std::deque<ThreadLocal<Counted>> kept(lasting);
      for (int index = 0; index < lasting; ++index) kept[index]->number = index + 1;
      int most = 0;
      for (int made = 0; made < 5000; ++made) {
        const ThreadLocal<Counted> passing;
        ++passing->number;
        if (passing->number != 1) ADD_FAILURE();
        most = std::max(most, Counted::living.load());
      }
      EXPECT_LE(most, 2 * lasting + 32);
      for (int index = 0; index < lasting; ++index) EXPECT_EQ(kept[index]->number, index + 1);
    });
    EXPECT_EQ(Counted::living, 0);
  }
}

}  // namespace
}  // namespace weft::test
