// A real arbiter, `weft run`, and the distribution's memcached.
#pragma once

#include "cli/run_program.h"
#include "testbed/load_generator.h"
#include "testbed/memcached.h"
#include "with_arbiter.h"

namespace weft::test {

using namespace std::chrono_literals;
using testbed::LoadGenerator;
using testbed::Memcached;

inline constexpr int kWorkers = 7;
inline const testbed::Workload kMixed = {.keys = 2000, .setFraction = 0.3};
// Tests stop it once they have seen what they wait for.
inline const testbed::LoadProfile kSteadyLoad = {{20'000, 60s}};

inline testing::AssertionResult allCorrect(const testbed::LoadResult& result) {
  if (result.correct() > 0 && result.wrong + result.missing == 0) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << result.correct() << " correct, " << result.wrong << " wrong, " << result.missing
         << " missing: " << result.firstProblem;
}

// Waits for 2,000 further replies to a running load, and stops it. Every reply must be correct.
inline void expectMoreRepliesAndStop(LoadGenerator& load) {
  auto replies = load.take();
  const auto before = replies.correct();
  EXPECT_TRUE(eventually([&] {
    replies.add(load.take());
    return replies.correct() > before + 2000;
  }));
  replies.add(load.stop());
  EXPECT_TRUE(allCorrect(replies));
}

class HostedMemcached : public WithArbiter {
 protected:
  Memcached start(const CommandLine& flags = {}, const CommandLine& arguments = {},
                  const std::string& user = "root") {
    return Memcached({.launcher = arbiter->command("run") + flags + CommandLine{"--"},
                      .arguments = CommandLine{"-t", std::to_string(kWorkers)} + arguments,
                      .user = user,
                      .reportsHostStatus = true});
  }

  bool holdsCore(const Memcached& server) { return !arbiter->coresOf(server.pid()).empty(); }

  // The cores that it holds, once there are any.
  support::CpuList awaitCores(const Memcached& server) {
    support::CpuList cores;
    eventually([&] { return !(cores = arbiter->coresOf(server.pid())).empty(); });
    return cores;
  }

  // Load brings a core, on which the workers run as user threads, and its end takes it away.
  void expectCoreFollowsLoad(const Memcached& server, LoadGenerator& load) {
    load.start(kSteadyLoad);
    EXPECT_TRUE(eventually([&] { return holdsCore(server) && server.hostStatus().cores > 0; }));
    expectMoreRepliesAndStop(load);
    EXPECT_TRUE(eventually([&] { return server.hostStatus().threads == kWorkers; }));
    EXPECT_TRUE(eventually([&] { return !holdsCore(server) && server.hostStatus().cores == 0; }));
  }
};

}  // namespace weft::test
