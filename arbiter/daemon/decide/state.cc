#include "daemon/decide/state.h"

#include <tuple>
#include <utility>

#include "daemon/decide/rights.h"

namespace weft::arbiter {
namespace {

constexpr const char* kNothingToGrant =
    "every CPU is reserved; give the arbiter more CPUs, or shorten its reserved_cpus";

constexpr const char* kThrottled =
    "its container has a CPU limit, which would throttle a core that polls; remove the limit "
    "(resources.limits.cpu of a pod, --cpus of a container)";

std::string howToAllowMoreCores(const AppStatus& status) {
  if (status.allocation.empty()) return "raise max_cores in the arbiter's configuration";
  if (status.allocation == kStandingAllocation) {
    return "raise max_cores under [containers] in the arbiter's configuration";
  }
  if (!status.labels.pod.empty()) return "raise weft.io/cores in the container's limits";
  return "raise max_cores in " + status.allocation + ".toml";
}

std::string whyNoCore(const AppStatus& status) {
  switch (status.shortfall) {
    case Shortfall::kNoCores:
      return kNothingToGrant;
    case Shortfall::kUserLimit:
      return (status.allocation.empty()
                  ? "its user's other processes hold all the cores that the user may have; "
                  : "the other processes of its allocation hold all of its cores; ") +
             howToAllowMoreCores(status);
    case Shortfall::kOwnLimit:
      return "the server's other processes hold all of its --max_cores; raise that with weft set";
    case Shortfall::kNoThread:
      return "none of its threads waits for a core; check that the process is not stopped";
    case Shortfall::kConstraint:
      return "no core meets its noSharedCores or singleNUMAOnly; free a whole core, or drop the "
             "constraint";
    case Shortfall::kPriority:
      return "applications of a better priority hold the cores; give it a better priority, or "
             "limit their cores";
    case Shortfall::kFairShare:
      return "there are more applications of its priority than cores; give it a better priority, "
             "or stop one";
    case Shortfall::kRelease:
    case Shortfall::kNone:
      break;
  }
  return "its core is being released by the last holder, which ends within release_timeout_ms";
}

std::pair<State, std::string> stateOf(const Circumstances& facts, const AppStatus& status) {
  if (status.settings && !status.settings->isOn) {
    const bool hasSaidSo = facts.hasLink && status.isUpToDate && !facts.whyUnhosted.empty();
    if (hasSaidSo) return {State::kUnhosted, facts.whyUnhosted};
    if (!facts.isRegistered) return {State::kUnhosted, "it is switched off; run weft on"};
  }
  if (facts.hasLink || facts.isRegistered) {
    if (facts.usersCores == 0 && !status.allocation.empty()) {
      return {State::kNoCores, "its allocation allows no cores; " + howToAllowMoreCores(status)};
    }
    if (facts.usersCores == 0) {
      return {State::kNoCores, "the arbiter's configuration allows user " +
                                   std::to_string(status.uid) +
                                   " no cores; raise max_cores there, and reload the arbiter"};
    }
    if (facts.isThrottled) return {State::kNoCores, kThrottled};
    if (facts.machinesCores == 0) return {State::kNoCores, kNothingToGrant};
  }
  if (!facts.whyUnhosted.empty()) return {State::kUnhosted, facts.whyUnhosted};
  if (!facts.isRegistered) {
    return {State::kUnhosted,
            "its runtime has not registered; if this lasts, see the arbiter's log"};
  }
  if (status.cpus.empty() && status.requestedCores > 0) {
    return {State::kNoCores, whyNoCore(status)};
  }
  return {State::kHosted, ""};
}

}  // namespace

void judgeState(const Circumstances& circumstances, AppStatus& status) {
  std::tie(status.state, status.stateReason) = stateOf(circumstances, status);
}

}  // namespace weft::arbiter
