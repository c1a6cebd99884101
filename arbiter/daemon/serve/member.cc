#include "daemon/serve/member.h"

#include <utility>

#include "daemon/decide/state.h"
#include "daemon/serve/group.h"
#include "support/cpu_quota.h"

namespace weft::arbiter {

void Member::checkQuota() {
  if (!credentials.allocation) return;
  const bool hasQuota = support::cpuQuotaOf(std::to_string(process.pid())).has_value();
  if (app != nullptr) app->setThrottled(hasQuota);
  if (std::exchange(isThrottled, hasQuota) != hasQuota && group != nullptr) group->update();
}

AppStatus Member::status(int usersCores, int machinesCores, TimePoint now) {
  AppStatus status = app != nullptr ? app->status(now)
                                    : AppStatus{.pid = process.pid(),
                                                .name = process.name(),
                                                .uid = credentials.uid,
                                                .grants = tally.grants,
                                                .forcedReleases = tally.forcedReleases,
                                                .shortNanoseconds = nanosecondsOf(tally.timeShort)};
  status.group = group != nullptr ? group->number() : number;
  status.unit = unit;
  if (const auto& allocation = credentials.allocation) {
    status.allocation = allocation->name;
    status.labels = allocation->labels;
  }
  status.waitedNanoseconds = nanosecondsOf(runDelay.total());
  if (group != nullptr) {
    status.counters = report.counters;
    status.settings = group->current().settings;
    const bool shouldHaveLeft = !status.settings->isOn && app != nullptr;
    status.isUpToDate = isIdle() || (report.group == group->current() && !shouldHaveLeft);
  }
  status.holdsWrites = link && app != nullptr && report.holdsWrites;
  judgeState({.isRegistered = app != nullptr,
              .hasLink = link != nullptr,
              .whyUnhosted = link || app == nullptr ? report.whyUnhosted : "",
              .usersCores = usersCores,
              .machinesCores = machinesCores,
              .isThrottled = isThrottled},
             status);
  return status;
}

}  // namespace weft::arbiter
