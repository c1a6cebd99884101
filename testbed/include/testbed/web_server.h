#pragma once

#include <string>
#include <vector>

#include "support/child_process.h"
#include "testbed/programs.h"
#include "testbed/temporary_directory.h"

namespace weft::testbed {

enum class WebProgram { kNginx, kHaproxy };

// The nginx or haproxy on PATH, running on a free loopback port. It answers every GET with the path
// that was asked for, and names the process that answered in the header field X-Pid. A Testbed or a
// test owns it, and calls it from one thread.
class WebServer {
 public:
  struct Options {
    WebProgram program = WebProgram::kNginx;
    // What to put in front of the command, such as `weft run --`. It must exec its command.
    CommandLine launcher;
    // nginx's worker processes, or HAProxy's threads.
    int workers = 2;
    // Runs it as distributions do, which takes root. nginx then detaches itself, and its workers
    // share one listening socket. HAProxy has a master process, and its worker changes its root
    // folder. The workers of both run as nobody.
    bool asService = false;
    // If it is not 0, HAProxy passes each request on to this loopback port instead of answering.
    int backendPort = 0;
  };

  // Returns once all workers exist and the port is open. Throws its complaint if it cannot start.
  explicit WebServer(Options options);
  // Kills all of its processes.
  ~WebServer();

  int port() const { return port_; }
  // The process that takes the operator's signals. An upgrade of nginx's binary changes it.
  pid_t masterPid() const;
  // The processes that serve under that master. After a reload, they include the old ones for a
  // while.
  std::vector<pid_t> workerPids() const;
  // All that it has written to standard error or to its error log.
  std::string errors() const;

 private:
  bool isNginx() const { return options_.program == WebProgram::kNginx; }
  // Each writes the configuration file, and returns the command that uses it.
  CommandLine configureNginx() const;
  CommandLine configureHaproxy() const;
  bool isReady() const;

  const Options options_;
  const TemporaryDirectory directory_;
  const int port_;
  support::ChildProcess process_;
  // The process group of the first master, which all later processes stay in.
  pid_t group_ = -1;
};

// Throws Unavailable unless `program` is installed.
void requireWebProgram(WebProgram program);

}  // namespace weft::testbed
