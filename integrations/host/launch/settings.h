#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "arbiter/server_link.h"
#include "host/launch/keeper.h"
#include "support/cpu_list.h"
#include "weft/config.h"

namespace weft::host {

// The variables in which `weft run` passes things to the host library. They hold the pid of its
// command, the id of the group, the Keeper, a warning that it has already printed, and the CPUs.
inline constexpr const char* kCommandPidVariable = "WEFT_RUN_PID";
inline constexpr const char* kGroupVariable = "WEFT_RUN_GROUP";
inline constexpr const char* kKeeperVariable = "WEFT_RUN_KEEPER";
inline constexpr const char* kWarningVariable = "WEFT_RUN_WARNING";
// Two lists with a colon between them: the unmanaged CPUs, and all of the arbiter's. It is absent
// if the command was started with fewer CPUs than the unmanaged ones.
inline constexpr const char* kCpusVariable = "WEFT_RUN_CPUS";
// What countFilters() gave when the command tried the runtime's system calls.
inline constexpr const char* kFiltersVariable = "WEFT_RUN_FILTERS";

// The file that a container names in LD_PRELOAD.
inline constexpr const char* kContainerPreload = "libweft-preload.so";

// A question to the arbiter puts off the server's start by this much at most.
inline constexpr std::chrono::milliseconds kPatienceAtStart(300);

// Why a server is not hosted, until it is.
inline constexpr const char* kHasNotWaited =
    "none of its threads has waited in epoll_wait; if it waits in some other way, it cannot be "
    "hosted";

// The values of WEFT_HOLD_WRITES, which docs/hosting.md explains.
enum class HoldWrites { kAuto, kAlways, kNever };

// All that the environment says about hosting. A server may clear or overwrite its environment, so
// the host library reads this once, before main(). It never changes, and any thread may read it.
struct Settings {
  // Does not throw for a bad variable, but sets `error`.
  static Settings fromEnvironment();

  // Whether cores come from the embedded allocator whatever else there is.
  bool wantsNoArbiter() const { return config.socket == "none"; }
  // Whether this is the library for containers, which no `weft run` has prepared for.
  bool isInContainer() const { return !containerFolder.empty(); }
  // The socket that was named, or else the one in the container's folder, or else the system's.
  std::string socket() const;

  // A new connection to the arbiter, with the rights of whoever started `weft run`. Throws
  // ArbiterMissing, or std::runtime_error with cause and remedy.
  support::FileDescriptor connect() const;
  // Tells the arbiter, if there is one, why the calling process is not hosted.
  void noteUnhosted(const std::string& reason) const noexcept;

  // Which variable is wrong, and the remedy. If this is set, `config` has its defaults.
  std::string error;
  // A policy serves only one run, so this has none, and `policy` has its name.
  Config config;
  std::string policy;
  HoldWrites holdWrites = HoldWrites::kAuto;
  arbiter::ServerGroup group;
  Keeper keeper;
  pid_t commandPid = 0;
  // A launcher has added a seccomp filter since `weft run`.
  bool hasNewFilter = false;
  std::string warningGiven;
  std::string statusFile;
  // With a slash at its end. It is empty outside a container.
  std::string containerFolder;
  // What is known at the start of the process's CPUs. ownCpus() has the last word.
  support::CpuList cpus;
  // Each of Weft's variables as NAME=VALUE.
  std::vector<std::string> variables;
};

// This process's settings. The first call reads them.
const Settings& settings();

// The folder from which libweft-container.so was loaded. That library replaces this function, which
// is weak and returns an empty string.
std::string containerFolder();

// A number for a new group.
std::uint64_t newGroupId();

// Each prints one line on standard error. They use no stream, which the server may have locked.
void sayUnhosted(const std::string& reason);
void sayHosted();

}  // namespace weft::host
