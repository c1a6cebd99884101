// What an arbiter and a load must show of a server that is hosted.
#pragma once

#include <numeric>

#include "cli/run_program.h"
#include "hosted_memcached.h"

namespace weft::test {

using arbiter::State;

// It need not earn a core. Tests stop it once they have seen what they wait for.
inline const testbed::LoadProfile kLightLoad = {{5000, 100s}};

// What the arbiter says about a process. If it does not list it, there is no state.
inline arbiter::AppStatus statusOf(const testbed::ScopedArbiter& arbiter, pid_t pid) {
  return arbiter.statusOf(pid).value_or(arbiter::AppStatus{.stateReason = "it is not listed"});
}

// Waits until the arbiter lists the process in that state.
inline testing::AssertionResult becomes(const testbed::ScopedArbiter& arbiter, pid_t pid,
                                        State state) {
  if (eventually([&] { return statusOf(arbiter, pid).state == state; })) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << pid << " is not " << nameOf(state) << ": " << statusOf(arbiter, pid).stateReason;
}

// Waits until the process runs on the runtime. Where several processes ask for one core, all but
// one of them do so in the state no-cores.
inline testing::AssertionResult isHosted(const testbed::ScopedArbiter& arbiter, pid_t pid) {
  if (eventually([&] { return arbiter.hosts(pid); })) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << pid << " is not hosted: " << statusOf(arbiter, pid).stateReason;
}

// The same, and waits until it has reported that a core woke one of its workers.
inline testing::AssertionResult worksHosted(const testbed::ScopedArbiter& arbiter, pid_t pid) {
  const auto hasWorked = [&] {
    const auto delays = statusOf(arbiter, pid).counters.value_or(arbiter::ServerCounters{}).delays;
    return std::reduce(delays.begin(), delays.end()) > 0;
  };
  if (auto hosted = isHosted(arbiter, pid); !hosted || eventually(hasWorked)) return hosted;
  return testing::AssertionFailure() << pid << " is hosted, but no worker has run on a core";
}

// Waits for 1,000 further replies to a running load. Those and all before them must be correct.
inline testing::AssertionResult keepsAnswering(LoadGenerator& load) {
  auto replies = load.take();
  const auto wanted = replies.correct() + 1000;
  const bool answered = eventually([&] {
    replies.add(load.take());
    return replies.correct() >= wanted || replies.wrong + replies.missing > 0;
  });
  return answered ? allCorrect(replies) : testing::AssertionFailure() << "the replies have stopped";
}

// Runs `weft SUBCOMMAND PID FLAGS...`, which must succeed.
inline testing::AssertionResult steer(const testbed::ScopedArbiter& arbiter,
                                      const std::string& subcommand, pid_t pid,
                                      const CommandLine& flags = {}) {
  const auto run =
      runProgram(arbiter.command(subcommand) + CommandLine{std::to_string(pid)} + flags);
  if (run.status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << run.status << ": " << run.errors;
}

}  // namespace weft::test
