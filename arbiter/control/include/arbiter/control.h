// What the `weft` command asks of the arbiter. Not a public interface.
//
// Every function throws std::runtime_error with one line of cause and remedy.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "support/cpu_list.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

struct AppStatus {
  // In the arbiter's PID namespace.
  pid_t pid = 0;
  // Already passed through support::printable().
  std::string name;
  support::CpuList cpus;
  // Summed over all priorities, before any limit applies.
  int requestedCores = 0;
  // The user whose rights the application has.
  uid_t uid = 0;
  // Those of `cpus` on which it has precedence. They are among the unmanaged ones too.
  support::CpuList lentCpus;
};

struct Status {
  support::CpuList unmanagedCpus;
  std::vector<AppStatus> apps;
  // The unmanaged CPUs that are never granted.
  support::CpuList reservedCpus;
  // Empty under --machine.
  std::string scope;
  int cgroupVersion = 0;
  // Counted since the arbiter started.
  std::uint64_t grants = 0;
  std::uint64_t forcedReleases = 0;
  // Times that another writer changed a cpuset and the arbiter put it right.
  std::uint64_t repairs = 0;
  // Why granted cores are not exclusive at present, one printable line each. Normally empty.
  std::vector<std::string> warnings;
};

// A connection for ClientOptions::connection. It is close-on-exec: clear that to pass it on.
support::FileDescriptor openConnection(const std::string& socket);

// Returns once the calling process is confined to the unmanaged cores.
void joinUnmanaged(const std::string& socket);

// The arbiter answers only once it is ready, so retrying this waits for it to start.
Status queryStatus(const std::string& socket);

}  // namespace weft::arbiter
