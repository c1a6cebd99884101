#pragma once

#include <optional>
#include <string>

#include "support/child_process.h"
#include "support/cpu_list.h"
#include "support/file_descriptor.h"
#include "testbed/programs.h"
#include "testbed/temporary_directory.h"

namespace weft::testbed {

// The memcached on PATH, running on a free loopback port. A Testbed, an experiment or a test owns
// it, and calls it from one thread.
class Memcached {
 public:
  struct Options {
    // What to put in front of "memcached", such as `weft run --`. It must exec its command.
    CommandLine launcher;
    CommandLine arguments;
    // Whom it becomes if it is started as root.
    std::string user = "nobody";
    // Have Weft's host library keep the file that hostStatus() reads.
    bool reportsHostStatus = false;
  };

  struct HostStatus {
    int cores = 0;
    // Workers that have become user threads.
    int threads = 0;
  };

  // Returns once it answers. Throws its complaint if it cannot start.
  explicit Memcached(const Options& options);
  // Kills it, also if it has detached itself.
  ~Memcached();

  int port() const { return port_; }
  // The process that serves; after `-d` that is not the one that was started.
  pid_t pid() const { return pid_; }
  support::ChildProcess& process() { return process_; }
  bool isRunning() const;

  // Sends one line on a new connection. Returns all that comes back before the server hangs up.
  std::string ask(const std::string& line) const;
  // A whole-numbered field of the `stats` command.
  long stat(const std::string& name) const;

  // Zeros unless a host library reports otherwise.
  HostStatus hostStatus() const;
  // The CPUs on which any of its threads may run.
  support::CpuList allowedCpus() const;

 private:
  TemporaryDirectory directory_;
  support::ChildProcess process_;
  int port_ = 0;
  pid_t pid_ = -1;
  support::FileDescriptor pidFd_;
};

}  // namespace weft::testbed
