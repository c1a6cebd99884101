// TaskGroup, firstOf(), select(), Promise, and co_await of a Future.

#include <future>
#include <stdexcept>
#include <string>
#include <thread>

#include "test_runtime.h"
#include "weft/coroutine.h"

namespace weft::test {
namespace {

WEFT_AT_EACH_SIZE(TasksUnderLoad);

class Tasks : public testing::Test {
 protected:
  TestRuntime runtime_{2};
};

void awaitStop(const std::stop_token& stop) { EXPECT_FALSE(sleep(60s, stop)); }

// Takes its time to be destroyed, and then counts that. Moving it copies it.
struct SlowToDestroy {
  SlowToDestroy() = default;
  explicit SlowToDestroy(std::atomic<int>& counter) : living(&counter) { ++counter; }
  SlowToDestroy(const SlowToDestroy& other) : SlowToDestroy(*other.living) {}
  ~SlowToDestroy() {
    sleep(300us);
    --*living;
  }
  std::atomic<int>* living = nullptr;
};

TEST_F(Tasks, LeavingTheScopeJoinsWithoutStopping) {
  std::atomic<int> living = 0;
  std::atomic<int> finished = 0;
  const ThreadLocal<SlowToDestroy> local;
  {
    TaskGroup group;
    group.spawn([&, captured = SlowToDestroy(living)](const std::stop_token& stop) {
      local->living = &living;
      ++living;
      finished += sleep(1ms, stop);
      group.spawn([&, owned = std::make_unique<int>(1)] { finished += *owned; });
    });
  }
  EXPECT_EQ(finished, 2);
  EXPECT_EQ(living, 0);
}

TEST_F(Tasks, TheFirstExceptionStopsTheRestAndIsThrownOnce) {
  TaskGroup group;
  group.spawn([](const std::stop_token& stop) {
    awaitStop(stop);
    throw std::logic_error("later");
  });
  group.spawn([] { throw std::runtime_error("first"); });
  EXPECT_THROW(group.join(), std::runtime_error);
  EXPECT_FALSE(group.join());
}

TEST_F(Tasks, TheDestructorThrowsUnlessAnExceptionIsLeavingTheScope) {
  const auto leave = [](bool byException) {
    TaskGroup group;
    group.spawn([byException](const std::stop_token& stop) {
      if (byException) awaitStop(stop);
      throw std::runtime_error("the task's");
    });
    if (byException) throw std::logic_error("the scope's");
  };
  onThreads(1, 1, [&](int) {
    EXPECT_THROW(leave(false), std::runtime_error);
    EXPECT_THROW(leave(true), std::logic_error);
  });
}

TEST_F(Tasks, JoinStopsTheTasksWhenItGivesUp) {
  std::stop_source stopped;
  stopped.request_stop();
  for (const bool byDeadline : {true, false}) {
    bool ended = false;
    TaskGroup group;
    group.spawn([] {});
    EXPECT_TRUE(group.join(60s));
    group.spawn([&](const std::stop_token& stop) {
      awaitStop(stop);
      sleep(1ms);
      ended = true;
      throw std::system_error(std::make_error_code(std::errc::operation_canceled));
    });
    EXPECT_FALSE(byDeadline ? group.join(1ms) : group.join({}, stopped.get_token()));
    EXPECT_TRUE(ended);
  }
}

TEST_F(Tasks, AStopGoesDownToChildrenButNotUp) {
  TaskGroup parent;
  TaskGroup(parent.stopToken()).requestStop();
  EXPECT_FALSE(parent.stopToken().stop_requested());

  TaskGroup child(parent.stopToken());
  child.spawn([](const std::stop_token& stop) { TaskGroup(stop).spawn(awaitStop); });
  parent.requestStop();
  EXPECT_FALSE(child.join());
  EXPECT_TRUE(TaskGroup(parent.stopToken()).stopToken().stop_requested());
}

TEST_F(Tasks, ASpawnThatThrowsLeavesNothingToWaitFor) {
  TaskGroup group;
  EXPECT_THROW(group.spawn([] {}, kThreadClasses), std::out_of_range);
  EXPECT_TRUE(group.join());
}

TEST_F(Tasks, AHedgeStartsAfterItsDelayAndStopsTheSlowAttempt) {
  const Deadline earliest = 2ms;
  bool loserEnded = false;
  const auto result = firstOf(
      2,
      [&](std::size_t index, const std::stop_token& stop) {
        if (index == 0) {
          awaitStop(stop);
          loserEnded = true;
        } else {
          EXPECT_TRUE(earliest.hasPassed());
        }
        return std::make_unique<std::size_t>(index);
      },
      2ms);
  EXPECT_EQ(*result, 1);
  EXPECT_TRUE(loserEnded);
}

TEST_F(Tasks, AFailureStartsTheNextAttemptAndASuccessStartsNoMore) {
  std::atomic<int> started = 0;
  const auto result = firstOf(
      5,
      [&](std::size_t index, const std::stop_token&) {
        ++started;
        if (index == 0) throw std::runtime_error("refused");
        return index == 1 ? std::nullopt : std::optional(index);
      },
      1h);
  EXPECT_EQ(result, 2);
  EXPECT_EQ(started, 3);
}

TEST_F(Tasks, WithoutAWinnerTheFirstFailureIsTheResult) {
  const auto fail = [](std::size_t index, const std::stop_token&) {
    return IoResult<std::size_t>{index, std::make_error_code(std::errc::io_error)};
  };
  const auto raise = [](std::size_t, const std::stop_token&) -> bool {
    throw std::range_error("");
  };
  EXPECT_EQ(firstOf(3, fail, 1h).value, 0);
  EXPECT_THROW(firstOf(3, raise), std::range_error);
  EXPECT_THROW(std::ignore = firstOf(0, fail), std::invalid_argument);

  std::atomic<int> started = 0;
  std::stop_source source;
  const auto hang = [&](std::size_t, const std::stop_token& stop) {
    if (++started == 2) source.request_stop();
    return sleep(60s, stop);
  };
  EXPECT_FALSE(firstOf(3, hang, 1h, 1ms));
  EXPECT_FALSE(firstOf(3, hang, 1h, {}, source.get_token()));
  EXPECT_EQ(started, 2);
}

TEST_F(Tasks, SelectCarriesOutOnlyTheCaseThatItChooses) {
  Channel<std::unique_ptr<int>> out(1);
  Channel<std::string> in(1);
  auto value = std::make_unique<int>(7);
  const auto once = [&](Deadline deadline) {
    return select(
        onSend(out, std::move(value), [](bool sent) { return sent ? "sent" : "closed"; }),
        onReceive(in, [](const std::optional<std::string>& text) { return text.value_or("end"); }),
        onDeadline(1h, [] { return "late"; }), onDeadline(deadline, [] { return "none"; }));
  };
  out.send(nullptr);
  EXPECT_EQ(once(0s), "none");
  EXPECT_EQ(once(1ms), "none");
  const ThreadId sender = start([&] { sleep(kUntilParked), in.send("hello"); });
  EXPECT_EQ(once({}), "hello");
  join(sender);
  ASSERT_NE(value, nullptr);

  const ThreadId receiver = start([&] { sleep(1ms), out.receive(); });
  EXPECT_EQ(once({}), "sent");
  join(receiver);
  EXPECT_EQ(**out.receive(), 7);
  out.send(nullptr);
  const ThreadId closer = start([&] { sleep(1ms), in.close(); });
  EXPECT_EQ(once({}), "end");
  join(closer);
  out.close();
  EXPECT_FALSE(select(onSend(out, nullptr, [](bool sent) { return sent; })));
}

TEST_F(Tasks, SelectStarvesNoReadyCaseButAStopComesFirst) {
  Channel<int> first(1);
  Channel<int> second(1);
  first.close();
  second.close();
  std::stop_source source;
  const auto once = [&, passed = Clock::now()] {
    return select(onReceive(first, [](auto) { return 0; }), onDeadline(0s, [] { return 3; }),
                  onReceive(second, [](auto) { return 1; }), onDeadline(passed, [] { return 2; }),
                  onStop(source.get_token(), [] { return 4; }));
  };
  std::array<int, 5> chosen{};
  for (int round = 0; round < 2000; ++round) ++chosen[once()];
  for (const int index : {0, 1, 2}) EXPECT_GT(chosen[index], 0) << index;
  EXPECT_EQ(chosen[3] + chosen[4], 0);
  source.request_stop();
  for (int round = 0; round < 50; ++round) EXPECT_EQ(once(), 4);
}

// Both channels notify the select, which is the older waiter, and it takes from only one.
TEST_F(Tasks, SelectPassesOnANotificationThatItDoesNotUse) {
  onUserThread(
      [] {
        std::array<Channel<int>, 2> channels{Channel<int>(2), Channel<int>(2)};
        const auto take = [](std::optional<int> value) { return *value; };
        auto selecting = async(
            [&] { return select(onReceive(channels[0], take), onReceive(channels[1], take)); },
            kOnCore1);
        sleep(1ms);
        std::array<Future<bool>, 2> receivers;
        for (const int index : {0, 1}) {
          receivers[index] =
              async([&, index] { return channels[index].receive().has_value(); }, kOnCore1);
        }
        sleep(1ms);
        for (const int index : {0, 1}) channels[index].send(index);
        const int taken = selecting.get();
        EXPECT_TRUE(receivers[1 - taken].wait(30s));
        for (const int index : {0, 1}) channels[index].close(), receivers[index].wait();
      },
      kOnCore1);
}

TEST_F(Tasks, APromiseDeliversAValueAnExceptionOrItsOwnEnd) {
  Promise<std::unique_ptr<int>> promise;
  auto future = promise.getFuture();
  EXPECT_THROW(std::ignore = promise.getFuture(), std::logic_error);
  EXPECT_FALSE(future.wait(0s));
  std::jthread([&] { promise.setValue(std::make_unique<int>(3)); }).join();
  EXPECT_THROW(promise.setValue(nullptr), std::logic_error);
  EXPECT_EQ(*future.get(), 3);
  EXPECT_THROW(future.wait(), std::logic_error);

  Promise<void> failing;
  EXPECT_THROW(failing.setException(nullptr), std::invalid_argument);
  failing.setException(std::make_exception_ptr(std::range_error("")));
  EXPECT_THROW(failing.getFuture().get(), std::range_error);

  Promise<void> broken;
  auto abandoned = broken.getFuture();
  broken = {};
  EXPECT_THROW(abandoned.get(), std::future_error);
  broken.setValue();
  EXPECT_TRUE(broken.getFuture().wait(0s));
}

// The least that a coroutine type needs. It starts at once, and frees itself at its end.
struct Coroutine {
  struct promise_type {  // NOLINT(readability-identifier-naming)
    Coroutine get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Coroutine addOne(Future<int> input, Promise<int> output) {
  try {
    const int value = co_await input;
    output.setValue(value + co_await async([] { return 1; }));
  } catch (const std::future_error&) {
    output.setValue(-1);
  }
}

TEST_F(Tasks, ACoroutineAwaitsFuturesWithoutHoldingUpItsCaller) {
  onThreads(1, 1, [](int) {
    enum { kSetBefore, kSetAfter, kNeverSet };
    for (const int when : {kSetBefore, kSetAfter, kNeverSet}) {
      Promise<int> input;
      Promise<int> output;
      auto result = output.getFuture();
      if (when == kSetBefore) input.setValue(41);
      addOne(input.getFuture(), std::move(output));
      if (when == kSetAfter) input.setValue(41);
      input = {};
      EXPECT_EQ(result.get(), when == kNeverSet ? -1 : 42);
    }
  });
}

// Selects and plain calls compete at both ends, some with deadlines. A lost wake-up hangs it.
TEST_P(TasksUnderLoad, SelectDeliversEachValueOnce) {
  constexpr int kValues = 400;
  Channel<int> left(1);
  Channel<int> right(1);
  std::vector<std::atomic<int>> deliveries(std::size_t{4} * kValues);
  std::atomic<int> senders = 4;
  onThreads(7, 2, [&](int index) {
    if (index % 2 == 1) {
      for (int count = 0; count < kValues; ++count) {
        const int value = index / 2 * kValues + count;
        const auto sent = [](bool isSent) { return isSent; };
        EXPECT_TRUE(index == 1 ? left.send(value)
                               : select(onSend(left, value, sent), onSend(right, value, sent)));
      }
      if (--senders == 0) left.close(), right.close();
      return;
    }
    const auto take = [&](std::optional<int> value) { return value && ++deliveries[*value] != 0; };
    while (index != 0 &&
           select(onReceive(left, take), onReceive(right, take),
                  onDeadline(index == 2 ? Deadline(5us) : Deadline(), [] { return true; }))) {
    }
    for (Channel<int>* channel : {&right, &left}) {
      while (take(channel->receive())) {
      }
    }
  });
  for (const auto& count : deliveries) ASSERT_EQ(count, 1);
}

// Requests like a gateway's, which end in every way at once while cores come and go. Everything is
// on the heap and freed at once, so that a sanitizer sees any thread that touches it too late.
TEST_P(TasksUnderLoad, NestedGroupsAndRacesLeaveNothingRunning) {
  const Deadline end = 50ms;
  onThreads(5, 1, [&](int client) {
    for (int round = 0; round < 16 || !end.hasPassed(); ++round) {
      if (client == 5) runtime_.offerCores(round % (GetParam() + 1));
      std::stop_source source;
      auto running = std::make_unique<std::atomic<int>>(0);
      auto promise = std::make_unique<Promise<int>>();
      auto future = promise->getFuture();
      auto group = std::make_unique<TaskGroup>(source.get_token());
      const ThreadId outsider = start([source, round, result = promise.get()] {
        if (round % 4 == 0) source.request_stop();
        result->setValue(round);
      });
      for (int part = 0; part < 3; ++part) {
        group->spawn([&, part](const std::stop_token& stop) {
          const bool won = firstOf(
              3,
              [&](std::size_t index, const std::stop_token& token) {
                ++*running;
                const bool isAnswered = sleep(index == 2 ? 0s : 60s, token);
                --*running;
                return isAnswered;
              },
              std::chrono::microseconds(part * 5), {}, stop);
          EXPECT_TRUE(won || stop.stop_requested());
          if (round % 4 == 1 && part == 0) throw std::runtime_error("");
        });
      }
      if (round % 4 == 1) {
        EXPECT_THROW(group->join(), std::runtime_error);
      } else {
        EXPECT_TRUE(group->join(round % 4 == 2 ? Deadline(10us) : Deadline()) || round % 4 != 3);
      }
      group.reset();
      EXPECT_EQ(*running, 0);
      EXPECT_EQ(future.get(), round);
      promise.reset();
      join(outsider);
    }
  });
}

}  // namespace
}  // namespace weft::test
