#pragma once

#include "support/child_process.h"
#include "testbed/programs.h"
#include "testbed/temporary_directory.h"

namespace weft::testbed {

// The redis-server on PATH, running on a free loopback port and saving nothing. A Testbed owns it,
// and calls it from one thread.
class Redis {
 public:
  // `launcher` must exec its command. Returns once it listens, and throws if it cannot start.
  explicit Redis(const CommandLine& launcher);
  ~Redis() { process_.stop(SIGKILL); }

  int port() const { return port_; }
  pid_t pid() const { return process_.pid(); }

 private:
  TemporaryDirectory directory_;
  int port_;
  support::ChildProcess process_;
};

}  // namespace weft::testbed
