#include "daemon/decide/state.h"

#include <tuple>
#include <utility>

namespace weft::arbiter {
namespace {

constexpr const char* kNothingToGrant =
    "every CPU is reserved; give the arbiter more CPUs, or shorten its reserved_cpus";

const char* whyNoCore(Shortfall shortfall) {
  switch (shortfall) {
    case Shortfall::kNoCores:
      return kNothingToGrant;
    case Shortfall::kUserLimit:
      return "its user's other processes hold all the cores that the user may have; raise "
             "max_cores in the arbiter's configuration";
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
    if (facts.usersCores == 0) {
      return {State::kNoCores, "the arbiter's configuration allows user " +
                                   std::to_string(status.uid) +
                                   " no cores; raise max_cores there, and reload the arbiter"};
    }
    if (facts.machinesCores == 0) return {State::kNoCores, kNothingToGrant};
  }
  if (!facts.whyUnhosted.empty()) return {State::kUnhosted, facts.whyUnhosted};
  if (!facts.isRegistered) {
    return {State::kUnhosted,
            "its runtime has not registered; if this lasts, see the arbiter's log"};
  }
  if (status.cpus.empty() && status.requestedCores > 0) {
    return {State::kNoCores, whyNoCore(status.shortfall)};
  }
  return {State::kHosted, ""};
}

}  // namespace

void judgeState(const Circumstances& circumstances, AppStatus& status) {
  std::tie(status.state, status.stateReason) = stateOf(circumstances, status);
}

}  // namespace weft::arbiter
