#pragma once

#include "sched/backlog.h"
#include "sched/timer_queue.h"

namespace weft::detail {

// Where threads without a slot are kept. Background threads have a lane of their own, so that no
// other core works for them or waits for a lock that their descheduled kernel thread holds.
struct Lane {
  Backlog backlog;
  TimerQueue timers;
};

}  // namespace weft::detail
