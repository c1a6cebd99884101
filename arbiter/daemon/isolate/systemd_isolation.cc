#include "daemon/isolate/systemd_isolation.h"

#include <stdexcept>

#include "daemon/isolate/enable_cpusets.h"
#include "support/text.h"

namespace weft::arbiter {
namespace {

[[noreturn]] void refuseRootGroup() {
  throw std::runtime_error("the process is in no systemd unit; start it in one");
}

}  // namespace

SystemdIsolation::SystemdIsolation(const Hierarchy& hierarchy, Journal& journal)
    : Isolation(hierarchy, journal),
      fences_(cpusets_, journal),
      homes_(cpusets_, groups_, fences_, journal, ""),
      root_(cpusets_) {
  cpusets_.affinities().adoptAll();
  enableCpusets(hierarchy, journal, cpusets_.affinities());
}

std::string SystemdIsolation::placeApp(pid_t pid) {
  const std::string home = homes_.homeOf(pid);
  if (home.empty()) refuseRootGroup();
  // Unless a service is delegated, systemd starts its ExecReload= and ExecStop= in the service's
  // own cgroup, which fails once that is split. Before version 251 systemd marks no cgroup as
  // delegated, so the services in weft.slice are trusted to be.
  if (home.ends_with(".service") && !isWithin(home, "/weft.slice") &&
      !hierarchy_.isDelegated(home)) {
    throw std::runtime_error("the process is in " + support::printable(home) + "; " +
                             (isWithin(home, "/user.slice")
                                  ? "start it with systemd-run --user --scope"
                                  : "give its unit Slice=weft.slice and Delegate=cpuset"));
  }
  return homes_.addApp(pid, home);
}

// A process in any unit is behind a fence already.
void SystemdIsolation::addUnmanaged(pid_t pid) {
  if (hierarchy_.groupOf(pid).value_or("").empty()) refuseRootGroup();
}

void SystemdIsolation::audit(bool thorough, Findings& findings) {
  groups_.removeLeftovers();
  homes_.audit(findings);
  cpusets_.audit(thorough, findings);
  // The daemon has no group of its own here that could take the root's processes.
  root_.audit(std::nullopt, findings);
}

}  // namespace weft::arbiter
