#pragma once

#include "sched/backlog.h"
#include "sched/timer_queue.h"

namespace weft::detail {

// The threads that have no slot and that the cores have to look after. The Placer owns two of
// these, and any thread may use them. One is for background threads alone, so that no other core
// works for those, or waits for a lock that their descheduled kernel thread holds.
struct SlotlessThreads {
  Backlog backlog;
  TimerQueue timers;
};

}  // namespace weft::detail
