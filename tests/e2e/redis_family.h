// A fixture for tests that run on several of Redis 7.0, Redis 8 and Valkey.
#pragma once

#include <deque>

#include "hosting_checks.h"
#include "support/text.h"
#include "testbed/needs.h"
#include "testbed/redis.h"

namespace weft::test {

using testbed::Redis;

struct RedisKind {
  const char* name;
  const char* program;
  // Lines for the configuration of a server that holds data.
  const char* config;

  friend std::ostream& operator<<(std::ostream& out, const RedisKind& kind) {
    return out << kind.name;
  }
};

inline constexpr RedisKind kRedis7{"Redis7", "redis-server", ""};
// The tests Redis8.Fetch and Valkey.Fetch install these two.
inline constexpr RedisKind kRedis8{"Redis8", WEFT_BIN_DIR "/../servers/redis8/bin/redis-server",
                                   "io-threads 4\n"};
// Otherwise Valkey would use its I/O threads only under a heavy load.
inline constexpr RedisKind kValkey{"Valkey", WEFT_BIN_DIR "/../servers/valkey/bin/valkey-server",
                                   "io-threads 2\nio-threads-always-active yes\n"};

inline const testbed::Workload kRedisMix = {
    .connections = 8, .keys = 2000, .setFraction = 0.5, .protocol = testbed::Protocol::kRedis};

// The reply to one command as redis-cli prints it. It follows a cluster's redirections.
inline std::string ask(const Redis& server, const CommandLine& command) {
  const CommandLine client = {"redis-cli", "-c", "-p", std::to_string(server.port())};
  return std::string(support::trim(runProgram(client + command).output));
}

// Waits until the reply to `command` holds `part`.
inline testing::AssertionResult comesToSay(const Redis& server, const CommandLine& command,
                                           const std::string& part) {
  std::string reply;
  eventually(
      [&] {
        reply = ask(server, command);
        if (contains(reply, part)) return true;
        // Each question starts a process, which would take the CPUs from the servers.
        std::this_thread::sleep_for(20ms);
        return false;
      },
      50s);
  return contains(reply, part);
}

class RedisFamily : public WithArbiter, public testing::WithParamInterface<RedisKind> {
 protected:
  void SetUp() override {
    WEFT_REQUIRE(testbed::isInstalled(GetParam().program),
                 GetParam().program + std::string(" is missing; scripts/test installs it"));
    WithArbiter::SetUp();
  }

  // Each server runs until the test ends.
  Redis& startServer(const std::string& config = "", const CommandLine& flags = {}) {
    const std::string common = "enable-debug-command yes\nrepl-diskless-sync-delay 0\n";
    return start({.config = common + GetParam().config + config}, flags);
  }
  Redis& startSentinel(const std::string& config) {
    return start({.config = config, .isSentinel = true}, {});
  }

 private:
  Redis& start(Redis::Options options, const CommandLine& flags) {
    options.launcher = arbiter->command("run") + flags + CommandLine{"--"};
    options.program = GetParam().program;
    Redis& server = servers_.emplace_back(options);
    EXPECT_TRUE(isHosted(*arbiter, server.pid()));
    return server;
  }

  std::deque<Redis> servers_;
};

}  // namespace weft::test
