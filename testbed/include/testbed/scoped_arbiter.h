#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arbiter/control.h"
#include "support/child_process.h"
#include "support/cpu_list.h"
#include "testbed/programs.h"
#include "testbed/temporary_directory.h"

namespace weft::testbed {

// A running weft-arbiter with a scope and a socket of its own. A Testbed, an experiment or a test
// owns it, and calls it from one thread.
class ScopedArbiter {
 public:
  // `config` is the text of its file. Returns once it answers; throws its complaint if it cannot.
  explicit ScopedArbiter(const std::string& config = "");

  // A line of config that leaves it only `cpus` to grant.
  static std::string granting(const support::CpuList& cpus);

  // "weft-PID-N".
  const std::string& scope() const { return scope_; }
  const std::string& socket() const { return socket_; }
  support::ChildProcess& process() { return *process_; }
  // Its own process, and its children, such as the guard.
  std::vector<pid_t> processIds() const;

  // Stops it if it still runs, and starts another with the same scope and socket.
  void restart();

  // `weft SUBCOMMAND --socket=...`, for this arbiter.
  CommandLine command(const std::string& subcommand) const;

  // What the arbiter says about process `pid`, if it lists it.
  std::optional<arbiter::AppStatus> statusOf(pid_t pid) const;
  // Whether the process runs on the runtime, even if it is waiting for a core. To be listed is not
  // enough: the arbiter lists a server from the moment of `weft run`.
  bool hosts(pid_t pid) const;

  // The cores that the arbiter has granted to one process, or to any of several.
  support::CpuList coresOf(pid_t pid) const { return coresOf(std::vector{pid}); }
  support::CpuList coresOf(const std::vector<pid_t>& pids) const;

 private:
  TemporaryDirectory directory_;
  std::string scope_;
  std::string socket_;
  std::optional<support::ChildProcess> process_;
};

// Throws Unavailable if an arbiter cannot start here. Trying is the only sure way to learn that.
void requireArbiter();

}  // namespace weft::testbed
