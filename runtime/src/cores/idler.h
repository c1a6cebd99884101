#pragma once

#include "cores/activity_gate.h"
#include "io/core_io.h"
#include "sched/core_table.h"
#include "sched/evictor.h"

namespace weft::detail {

// Puts one core's kernel thread to sleep, and decides what has to wake it. Each Core owns one, and
// calls it on its own stack.
class Idler {
 public:
  Idler(Dispatcher& core, Evictor& evictor, CoreIo& io, SlotlessThreads& slotless,
        const CoreTable& cores, ActivityGate& activity)
      : core_(core),
        evictor_(evictor),
        io_(io),
        slotless_(slotless),
        cores_(cores),
        activity_(activity) {}

  // For a core with nothing to run. Parks its waiting threads and sleeps until there may be work.
  void sleepUntilWork();

  // For a core that the policy has idled. Gives up its threads and descriptors, and sleeps for a
  // few milliseconds at most.
  void sleepWhileIdled();

 private:
  // Whether I/O in the shared set and timers are this core's to wake up for.
  bool watchesIo() const;

  Dispatcher& core_;
  Evictor& evictor_;
  CoreIo& io_;
  SlotlessThreads& slotless_;
  const CoreTable& cores_;
  ActivityGate& activity_;
};

}  // namespace weft::detail
