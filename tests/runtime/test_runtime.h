// A runtime whose cores the test hands out, so that any number of them fits on any machine.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "weft/weft.h"

namespace weft::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

inline constexpr int kMostCores = 8;

// Threads of class n run on core n while it is held; those of the default class on any core.
inline constexpr ThreadClass kOnCore1 = 1;
inline constexpr ThreadClass kOnCore2 = 2;

// Long enough that a waiting thread has lost its slot.
inline constexpr auto kUntilParked = 5ms;

class TestCores;

class TestRuntime {
 public:
  explicit TestRuntime(int cores, Config config = {});
  ~TestRuntime();

  // Grants cores, or takes them away, without waiting for the runtime to follow.
  void offerCores(int count);
  // Returns once exactly the cores 1 to `count` are held.
  void setCores(int count);

 private:
  const std::shared_ptr<TestCores> cores_;
  std::optional<Runtime> runtime_;
};

// Its tests run with no core, and with 1, 2 and 8.
class AtEachSize : public testing::TestWithParam<int> {
 protected:
  TestRuntime runtime_{GetParam()};
};
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define WEFT_AT_EACH_SIZE(Suite)                                               \
  using Suite = AtEachSize;                                                    \
  INSTANTIATE_TEST_SUITE_P(Cores, Suite, testing::Values(0, 1, 2, kMostCores), \
                           testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

using Body = std::function<void()>;

// Creates a thread, waiting for room.
ThreadId start(Body body, ThreadClass threadClass = kDefaultClass);

// Runs `body` on a user thread, and waits for it.
void onUserThread(Body body, ThreadClass threadClass = kDefaultClass);

// Runs `body` on that many user threads and plain kernel threads at once, and waits for them.
void onThreads(int userThreads, int plainThreads, const std::function<void(int index)>& body);

void joinAll(const std::vector<ThreadId>& threads);

// Sleeps in short steps, on any kind of thread, until `condition` holds. Aborts on a hang.
void await(const std::function<bool()>& condition);

// Computes until `flag` is set, keeping the core.
void spinUntil(const std::atomic<bool>& flag);
void spinFor(Clock::duration duration);

// Sanitizers and emulators multiply the memory that a thread takes.
bool isInstrumented();

}  // namespace weft::test
