// A worker on a real-time core lends its priority to the holder of a mutex that it waits for.

#include <sched.h>

#include <atomic>
#include <mutex>
#include <sstream>

#include "event_loop.h"
#include "helpers/conditions.h"
#include "support/files.h"

namespace weft::test {
namespace {

using namespace std::chrono_literals;

// Whether the kernel runs the calling thread at a real-time priority just now, its own or not.
bool runsAtRealTimePriority() {
  constexpr int kPriorityField = 18;
  const std::string stat = support::readFile("/proc/thread-self/stat").value();
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string field;
  for (int number = 3; number <= kPriorityField; ++number) fields >> field;
  return std::stoi(field) < 0;
}

TEST(PriorityLoan, TheHolderOfAMutexRunsAtTheWaitersPriorityUntilItUnlocks) {
  WEFT_REQUIRE(::geteuid() == 0, "needs root for real-time priority");
  std::mutex mutex;
  Loop loop;
  std::atomic<bool> done = false;
  std::atomic<int> turns = 0;
  auto worker = startWorker([&] {
    loop.turn();
    // This is the core's kernel thread. It sleeps whenever it is idle, and ends with the test.
    const sched_param priority{1};
    EXPECT_EQ(support::rawSyscall(SYS_sched_setscheduler, 0, SCHED_FIFO,
                                  reinterpret_cast<long>(&priority)),
              0);
    for (++turns; !done; ++turns) {
      loop.await();
      const std::lock_guard lock(mutex);
    }
  });
  ASSERT_TRUE(eventually([&] { return turns > 0; }));
  EXPECT_FALSE(runsAtRealTimePriority());

  EXPECT_TRUE(eventually([&] {
    bool raised = false;
    {
      const std::lock_guard lock(mutex);
      loop.ring();
      for (int look = 0; look < 200 && !raised; ++look) raised = runsAtRealTimePriority();
    }
    EXPECT_FALSE(runsAtRealTimePriority());
    return raised;
  }));
  done = true;
  loop.ring();
}

}  // namespace
}  // namespace weft::test
