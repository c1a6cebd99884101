// A cache keeps answering whatever becomes of its arbiter, and joins it again when it can.

#include <csignal>

#include "warm_cache.h"

namespace weft::test {
namespace {

// Keeps a process stopped for as long as it lives on the test's stack.
class Suspension {
 public:
  explicit Suspension(support::ChildProcess& process) : process_(process) {
    process_.signal(SIGSTOP);
  }
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension() { process_.signal(SIGCONT); }

 private:
  support::ChildProcess& process_;
};

class Outage : public WarmCache {
 protected:
  // The server must have been told to hold a core.
  void expectToJoin() {
    EXPECT_TRUE(becomes(*arbiter, pid, State::kHosted));
    EXPECT_TRUE(eventually([&] { return holdsCore(); }));
    EXPECT_TRUE(readsGoTo("weft-core"));
    EXPECT_TRUE(keepsAnswering(*load));
  }

  void TearDown() override {
    if (load) expectMoreRepliesAndStop(*load);
  }
};
INSTANTIATE_TEST_SUITE_P(Caches, Outage, testing::Values(Protocol::kMemcached, Protocol::kRedis),
                         WarmCache::nameOfCase);

TEST_P(Outage, ServesWithoutAnArbiterAndJoinsOneThatComesLater) {
  arbiter->process().stop();
  start({"--min_cores=1"});
  EXPECT_TRUE(keepsAnswering(*load));
  arbiter->restart();
  expectToJoin();
}

TEST_P(Outage, StartsAndServesWhileTheArbiterHangs) {
  {
    const Suspension beforeTheStart(arbiter->process());
    start({"--min_cores=1"});
    EXPECT_TRUE(keepsAnswering(*load));
  }
  expectToJoin();
  {
    const Suspension whileItHoldsACore(arbiter->process());
    EXPECT_TRUE(keepsAnswering(*load));
  }
  expectToJoin();
}

TEST_P(Outage, KeepsItsLiveSettingsWhenTheArbiterIsKilledOrRestarted) {
  start({"--max_cores=0"});
  ASSERT_TRUE(eventually([&] { return arbiter->statusOf(pid).has_value(); }));
  ASSERT_TRUE(steer(*arbiter, "set", pid, {"--min_cores=1", "--max_cores=1", "--priority=2"}));
  expectToJoin();
  for (const int signal : {SIGKILL, SIGTERM}) {
    SCOPED_TRACE(signal);
    arbiter->process().stop(signal);
    EXPECT_TRUE(keepsAnswering(*load));
    arbiter->restart();
    expectToJoin();
    EXPECT_EQ(statusOf(*arbiter, pid).priority, 2);
  }
}

TEST_P(Outage, StaysOffWhenTheArbiterIsRestarted) {
  start({"--min_cores=1"});
  ASSERT_TRUE(becomes(*arbiter, pid, State::kHosted));
  ASSERT_TRUE(steer(*arbiter, "off", pid));
  ASSERT_TRUE(readsGoTo(ownThreads()));

  arbiter->restart();
  ASSERT_TRUE(becomes(*arbiter, pid, State::kUnhosted));
  EXPECT_TRUE(eventually([&] { return contains(statusOf(*arbiter, pid).stateReason, "off"); }));
  EXPECT_TRUE(readsGoTo(ownThreads()));
  EXPECT_FALSE(holdsCore());

  ASSERT_TRUE(steer(*arbiter, "on", pid));
  expectToJoin();
}

TEST_P(Outage, RequireArbiterRefusesToStartWithoutOne) {
  arbiter->process().stop();
  try {
    start({"--require_arbiter"});
    ADD_FAILURE() << "the server started";
  } catch (const std::runtime_error& error) {
    EXPECT_TRUE(contains(error.what(), "exited with status"));
    EXPECT_TRUE(contains(error.what(), arbiter->socket()));
  }

  arbiter->restart();
  start({"--require_arbiter", "--min_cores=1"});
  expectToJoin();
}

}  // namespace
}  // namespace weft::test
