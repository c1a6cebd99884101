#include "testbed/placement.h"

namespace weft::testbed {

ScopedPlacement::ScopedPlacement(const Placement& placement)
    : previousCpus_(support::getAffinity()), previousPolicy_(::sched_getscheduler(0)) {
  ::sched_getparam(0, &previousParameters_);
  if (placement.realTimePriority > 0) {
    const sched_param parameters{.sched_priority = placement.realTimePriority};
    realTime_ = ::sched_setscheduler(0, SCHED_FIFO, &parameters) == 0;
  }
  if (placement.cpu >= 0) support::setAffinity({placement.cpu});
}

ScopedPlacement::~ScopedPlacement() {
  support::setAffinity(previousCpus_);
  if (realTime_) ::sched_setscheduler(0, previousPolicy_, &previousParameters_);
}

bool mayUseRealTime() { return ScopedPlacement({.realTimePriority = kLoadPriority}).isRealTime(); }

}  // namespace weft::testbed
