#pragma once

#include <string>

#include "support/child_process.h"
#include "testbed/programs.h"
#include "testbed/temporary_directory.h"

namespace weft::testbed {

// A Redis or Valkey server, running on a free loopback port and saving nothing. A Testbed or a test
// owns it, and calls it from one thread.
class Redis {
 public:
  struct Options {
    // What to put in front of the program, such as `weft run --`. It must exec its command.
    CommandLine launcher;
    std::string program = "redis-server";
    // Further lines for its configuration file.
    std::string config;
    bool isSentinel = false;
  };

  // Returns once it listens, and throws if it cannot start.
  explicit Redis(const Options& options);
  ~Redis() { process_.stop(SIGKILL); }

  int port() const { return port_; }
  pid_t pid() const { return process_.pid(); }
  support::ChildProcess& process() { return process_; }

  // Sends an inline command on a new connection, and returns the reply.
  std::string ask(const std::string& line) const;

 private:
  // Writes the configuration file, and returns the command that uses it.
  CommandLine configure(const Options& options) const;

  TemporaryDirectory directory_;
  int port_;
  support::ChildProcess process_;
};

}  // namespace weft::testbed
