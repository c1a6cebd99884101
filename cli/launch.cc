#include "launch.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "arbiter/control.h"
#include "host/launch/filter_probe.h"
#include "host/launch/own_cpus.h"
#include "host/launch/settings.h"
#include "host/profiles/hostable.h"
#include "socket_choice.h"
#include "support/error.h"
#include "support/inherited_file.h"
#include "support/program_location.h"
#include "support/text.h"

namespace weft::cli {
namespace {

using Clock = std::chrono::steady_clock;

// A daemon changes its folder. A socket's path has at most 107 bytes.
void passOnSocket() {
  if (!isSocketNamed()) return;
  const std::string named = chosenSocket();
  std::error_code error;
  const std::string whole = std::filesystem::absolute(named, error);
  setVariable("WEFT_SOCKET", named == kNoSocket || error || whole.size() > 107 ? named : whole);
}

void passOnCpus(const arbiter::Status& status) {
  const support::CpuList all = host::cpusOf(status);
  if (all.empty() || !std::ranges::includes(support::getAffinity(), status.unmanagedCpus)) return;
  setVariable(host::kCpusVariable,
              support::formatCpuList(status.unmanagedCpus) + ":" + support::formatCpuList(all));
}

// Says at once what a daemon could no longer say once it has closed its standard error.
void tryArbiter(const std::string& socket) {
  if (!isSocketNamed() && chosenSocketOrNone("the cores are not exclusive") == kNoSocket) return;
  const auto start = Clock::now();
  try {
    passOnCpus(arbiter::queryStatus(socket, host::kPatienceAtStart));
  } catch (const std::runtime_error& error) {
    // An arbiter that is only slow needs no warning, and the host library notices one that hangs.
    if (Clock::now() - start >= host::kPatienceAtStart) return;
    host::sayUnhosted(error.what());
    setVariable(host::kWarningVariable, error.what());
  }
}

// The dynamic loader only warns about a library that it cannot preload, so this checks first.
std::string obstacleToPreloading(const std::string& library) {
  if (::access(library.c_str(), R_OK) != 0) {
    return "cannot read " + support::printable(library) +
           "; build it (target weft_host) or reinstall Weft";
  }
  if (library.find_first_of(" :") != std::string::npos) {
    return "cannot preload '" + support::printable(library) +
           "'; move Weft to a path without spaces and colons";
  }
  return {};
}

// The library for containers is left out, because a server must not have two runtimes.
void preload(std::string libraries) {
  const char* const given = std::getenv("LD_PRELOAD");
  std::string others = given != nullptr ? given : "";
  std::ranges::replace(others, ':', ' ');
  std::istringstream words(others);
  for (std::string other; words >> other;) {
    if (!other.ends_with(host::kContainerPreload)) libraries.append(":").append(other);
  }
  setVariable("LD_PRELOAD", libraries);
}

// The runtime starts only once the server has dropped its rights, and perhaps changed its folder.
// Returns the error if the file cannot be written.
std::string passOnTraceFile(const std::string& path) try {
  if (!path.empty()) support::bequeathOutputFile("WEFT_TRACE", path);
  return {};
} catch (const std::runtime_error& error) {
  return error.what();
}

}  // namespace

void setVariable(const char* name, const std::string& value) {
  if (::setenv(name, value.c_str(), 1) != 0) support::throwErrno(std::string("cannot set ") + name);
}

void prepareLaunch(const std::string& path, bool requiresArbiter) {
  for (const char* name : {host::kKeeperVariable, host::kWarningVariable, host::kCpusVariable}) {
    ::unsetenv(name);
  }
  passOnSocket();
  setVariable(host::kCommandPidVariable, std::to_string(::getpid()));
  setVariable(host::kGroupVariable, std::to_string(host::newGroupId()));
  const auto settings = host::Settings::fromEnvironment();
  const std::string library = support::besideThisProgram("../lib/weft/libweft-host.so");
  std::string problem = settings.error;
  if (problem.empty()) problem = obstacleToPreloading(library);
  if (problem.empty()) problem = passOnTraceFile(settings.config.trace);
  if (requiresArbiter) {
    if (!problem.empty()) throw std::runtime_error(problem);
    passOnCpus(arbiter::queryStatus(settings.socket()));
  }

  const host::FilterFindings filter = host::probeFilter({.wantsIoUring = settings.config.ioUring});
  // The filter may forbid the calls that reach the arbiter, so only standard error hears of it.
  if (!filter.obstacle.empty()) return host::sayUnhosted(filter.obstacle);
  setVariable(host::kFiltersVariable, host::countFilters());
  if (!filter.mayTryIoUring) setVariable("WEFT_IO_URING", "0");
  if (!filter.mayHoldWrites) setVariable("WEFT_HOLD_WRITES", "never");
  if (!problem.empty()) {
    host::sayUnhosted(problem);
    return settings.noteUnhosted(problem);
  }

  preload(library);
  // Such a program may still start others that can be hosted.
  host::warnIfUnhostable(path);
  if (settings.wantsNoArbiter()) return;
  if (!requiresArbiter) tryArbiter(settings.socket());
  const std::string obstacle = host::obstacleToHosting(path);
  settings.noteUnhosted(obstacle.empty() ? host::kHasNotWaited : obstacle);
  // Only root has rights that the server could lose.
  if (::geteuid() == 0) setVariable(host::kKeeperVariable, host::Keeper::start(settings.socket()));
}

}  // namespace weft::cli
