#include "daemon/other_arbiter.h"

#include <unistd.h>

#include <sstream>
#include <stdexcept>
#include <utility>

#include "daemon/os/process.h"
#include "support/files.h"

namespace weft::arbiter {
namespace {

std::string procFile(pid_t pid, const std::string& name) {
  return support::readFile("/proc/" + std::to_string(pid) + "/" + name).value_or("");
}

// The line NSpid lists one number for each namespace from ours down to the process's.
bool isInOurPidNamespace(pid_t pid) {
  return procFile(pid, "status").find("\nNSpid:\t" + std::to_string(pid) + "\n") !=
         std::string::npos;
}

bool governsTheMachine(pid_t pid) {
  bool governs = false;
  std::istringstream arguments(procFile(pid, "cmdline"));
  for (std::string argument; std::getline(arguments, argument, '\0');) {
    // gflags takes one dash as well as two.
    if (argument.starts_with("--")) argument.erase(0, 1);
    if (argument == "-check_config" || argument.starts_with("-scope")) return false;
    governs = governs || argument.starts_with("-machine");
  }
  return governs;
}

}  // namespace

void requireNoOtherArbiter() {
  const TaskId own = identifyTask(::getpid()).value_or(TaskId{});
  for (const pid_t pid : numberedEntries("/proc")) {
    if (processNameOf(pid) != "weft-arbiter") continue;
    const auto other = identifyTask(pid);
    // Of two that start together, one goes on.
    if (!other || std::pair(other->startTime, pid) >= std::pair(own.startTime, own.id)) continue;
    // Any user, and root in any container, can give a process that name.
    if (userIdsOf(pid) != std::vector<uid_t>{0, 0, 0} || !isInOurPidNamespace(pid)) continue;
    if (!governsTheMachine(pid)) continue;
    throw std::runtime_error("another weft-arbiter governs this machine (pid " +
                             std::to_string(pid) + "); stop it first");
  }
}

}  // namespace weft::arbiter
