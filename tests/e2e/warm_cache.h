// A fixture for what memcached and Redis must both go through without losing a request or a key.
#pragma once

#include "hosting_checks.h"
#include "testbed/processes.h"
#include "testbed/redis.h"

namespace weft::test {

using testbed::Protocol;

// The load knows the value of every key, so a key that the cache has lost shows as a wrong reply.
class WarmCache : public WithArbiter, public testing::WithParamInterface<Protocol> {
 public:
  static std::string nameOfCase(const testing::TestParamInfo<Protocol>& info) {
    return info.param == Protocol::kRedis ? "Redis" : "Memcached";
  }

 protected:
  // Starts the server by `weft run FLAGS`, stores the keys, and leaves a load running.
  void start(const CommandLine& flags = {}) {
    const auto launcher = arbiter->command("run") + flags + CommandLine{"--"};
    if (GetParam() == Protocol::kRedis) {
      port = redis_.emplace(testbed::Redis::Options{.launcher = launcher}).port();
      pid = redis_->pid();
    } else {
      port = memcached_.emplace(Memcached::Options{.launcher = launcher}).port();
      pid = memcached_->pid();
    }
    load.emplace(port, testbed::Workload{.keys = 2000, .setFraction = 0.1, .protocol = GetParam()});
    load->preload();
    load->start(kLightLoad);
  }

  bool holdsCore() const { return !arbiter->coresOf(pid).empty(); }

  // Waits until the kernel has counted many further reads by the threads with this prefix.
  bool readsGoTo(const std::string& prefix) const {
    const long before = testbed::readsBy(pid, prefix);
    return eventually([&] { return testbed::readsBy(pid, prefix) > before + 200; });
  }

  // The prefix in the names of the workers' own kernel threads.
  static std::string ownThreads() {
    return GetParam() == Protocol::kRedis ? "redis-server" : "mc-worker";
  }

  pid_t pid = -1;
  int port = 0;

 private:
  std::optional<Memcached> memcached_;
  std::optional<testbed::Redis> redis_;

 protected:
  // It comes last, so that it ends before the server does.
  std::optional<LoadGenerator> load;
};

}  // namespace weft::test
