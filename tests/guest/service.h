// A server's systemd service in the guest, and a client that checks its replies.
#pragma once

#include <atomic>
#include <thread>

#include "machine.h"

namespace weft::arbiter {

// Ends a wait that would never end. The emulator is slow, so it times nothing.
inline constexpr auto kPatience = 60s;

// A service as its clients and its operator see it. It is a plain value.
struct Service {
  enum class Protocol { kHttp, kMemcached, kRedis };

  // Without ".service".
  std::string name;
  Protocol protocol;
  int port;
  // The children of the main process that serve, or 0 if it serves by itself.
  std::size_t workers = 0;

  // Sends a request on a new connection, and returns all of the reply. Empty after a failure.
  std::string ask(const std::string& request) const;
  // Whether it repeats `token` in its reply to a request.
  bool answers(const std::string& token = "token") const;

  std::string property(const std::string& key) const;
  pid_t mainPid() const { return mainPidOf(name); }
  std::vector<pid_t> servingPids() const;

  // These wait. If they give up, they show the arbiter's status and the journal.
  testing::AssertionResult comesToAnswer() const;
  // `weft status --json` must list each serving process in this state and under this unit, and the
  // unit must hold a core exactly if the state is "hosted".
  testing::AssertionResult comesToBe(const std::string& state) const;
};

// Sends a service one request after another from a thread of its own. A test owns it.
class SteadyClient {
 public:
  explicit SteadyClient(const Service& service);

  // Waits for a few more replies. Fails if any so far was wrong or missing.
  testing::AssertionResult isStillServed() const;

 private:
  std::atomic<int> right_ = 0;
  std::atomic<int> wrong_ = 0;
  std::jthread thread_;
};

}  // namespace weft::arbiter
