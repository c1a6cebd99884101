// `weft set`, `weft off` and `weft on`, on a warm cache under load.

#include "warm_cache.h"

namespace weft::test {
namespace {

using Steering = WarmCache;
INSTANTIATE_TEST_SUITE_P(Caches, Steering, testing::Values(Protocol::kMemcached, Protocol::kRedis),
                         WarmCache::nameOfCase);

TEST_P(Steering, SetChangesTheCoresThePriorityAndTheMode) {
  start({"--min_cores=1"});
  ASSERT_TRUE(readsGoTo("weft-core"));

  ASSERT_TRUE(steer(*arbiter, "set", pid, {"--min_cores=0", "--max_cores=0"}));
  EXPECT_TRUE(eventually([&] { return !holdsCore(); }));
  EXPECT_TRUE(keepsAnswering(*load));

  ASSERT_TRUE(steer(*arbiter, "set", pid, {"--min_cores=1", "--max_cores=1", "--priority=2"}));
  EXPECT_TRUE(eventually([&] { return holdsCore() && statusOf(*arbiter, pid).priority == 2; }));
  EXPECT_TRUE(readsGoTo("weft-core"));

  for (const auto mode : {arbiter::Mode::kDedicated, arbiter::Mode::kLending}) {
    SCOPED_TRACE(nameOf(mode));
    ASSERT_TRUE(steer(*arbiter, "set", pid, {"--mode=" + nameOf(mode)}));
    EXPECT_TRUE(eventually([&] {
      const auto status = statusOf(*arbiter, pid);
      const bool isLent = !status.lentCpus.empty();
      return status.mode == mode && !status.cpus.empty() &&
             isLent == (mode == arbiter::Mode::kLending);
    }));
    EXPECT_TRUE(readsGoTo("weft-core"));
  }
  expectMoreRepliesAndStop(*load);
}

TEST_P(Steering, OffReturnsEveryWorkerToItsOwnThreadAndOnHostsItAgain) {
  start({"--min_cores=1"});
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(becomes(*arbiter, pid, State::kHosted));
    ASSERT_TRUE(readsGoTo("weft-core"));

    ASSERT_TRUE(steer(*arbiter, "off", pid));
    ASSERT_TRUE(becomes(*arbiter, pid, State::kUnhosted));
    EXPECT_TRUE(contains(statusOf(*arbiter, pid).stateReason, "off"));
    EXPECT_TRUE(eventually([&] { return !holdsCore(); }));
    // The load reaches every worker, so none is left on a core once the cores read nothing.
    EXPECT_TRUE(eventually([&] {
      const auto onCores = [&] {
        return testbed::readsBy(pid, "weft-core") + testbed::readsBy(pid, "weft-shared");
      };
      const long before = onCores();
      return readsGoTo(ownThreads()) && onCores() == before;
    }));

    ASSERT_TRUE(steer(*arbiter, "on", pid));
  }
  EXPECT_TRUE(readsGoTo("weft-core"));
  expectMoreRepliesAndStop(*load);
}

TEST_P(Steering, LosesNothingWhenOffAndOnFollowEachOtherAtOnce) {
  start({"--min_cores=1"});
  ASSERT_TRUE(becomes(*arbiter, pid, State::kHosted));
  for (int round = 0; round < 10; ++round) {
    ASSERT_TRUE(steer(*arbiter, "off", pid));
    ASSERT_TRUE(steer(*arbiter, "on", pid));
  }
  EXPECT_TRUE(readsGoTo("weft-core"));
  expectMoreRepliesAndStop(*load);
}

}  // namespace
}  // namespace weft::test
