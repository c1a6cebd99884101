#include "daemon/serve/member.h"

#include "daemon/decide/state.h"
#include "daemon/serve/group.h"

namespace weft::arbiter {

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
              .machinesCores = machinesCores},
             status);
  return status;
}

}  // namespace weft::arbiter
