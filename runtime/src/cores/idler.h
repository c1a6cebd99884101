#pragma once

#include "cores/activity_gate.h"
#include "cores/contention_detector.h"
#include "cores/spin_advisor.h"
#include "io/computations.h"
#include "io/core_io.h"
#include "sched/core_table.h"
#include "sched/evictor.h"

namespace weft::detail {

// What a core does when it has nothing to run.
enum class Idling {
  kPoll,
  // The CPU is not the core's own. The Idler turns this into kPoll while nothing else wants the
  // CPU, and into kAdapt while something does.
  kPollIfAlone,
  kSleep,
  // It polls for as long as its SpinAdvisor says, and then sleeps.
  kAdapt,
  // It polls a network device, which it can only do from inside the kernel. The other cores treat
  // that as a sleep. The Idler turns kPoll into this and back by itself.
  kPollDevice,
};

// Decides when one core's kernel thread goes to sleep and what has to wake it. Each Core owns one,
// and only its kernel thread calls it. It sleeps only on the core's own stack.
class Idler {
 public:
  Idler(Dispatcher& core, Evictor& evictor, CoreIo& io, SlotlessThreads& slotless,
        const CoreTable& cores, ActivityGate& activity, const Computations& computations)
      : core_(core),
        evictor_(evictor),
        io_(io),
        slotless_(slotless),
        cores_(cores),
        activity_(activity),
        computations_(computations) {}

  void setIdling(Idling idling);

  bool keepsCpu() const { return idling_ == Idling::kPoll || idling_ == Idling::kPollDevice; }

  // Call this at every review.
  void review();

  // Call this at every tick.
  bool wantsToSleep() {
    return idling_ != Idling::kPoll && core_.meter().isIdle() &&
           (idling_ == Idling::kSleep ||
            (idling_ == Idling::kAdapt ? isSpinOver() : io_.canPollDevice()));
  }

  // For a core with nothing to run. Parks its waiting threads and sleeps until there may be work.
  void sleepUntilWork();

  // For a core that the policy has idled. Gives up its threads and descriptors, and sleeps for a
  // few milliseconds at most.
  void sleepWhileIdled();

 private:
  // Whether I/O in the shared set and timers are this core's to wake up for.
  bool watchesIo() const;
  bool isSpinOver();

  Dispatcher& core_;
  Evictor& evictor_;
  CoreIo& io_;
  SlotlessThreads& slotless_;
  const CoreTable& cores_;
  ActivityGate& activity_;
  const Computations& computations_;

  Idling idling_ = Idling::kSleep;
  // The core was given kPollIfAlone.
  bool sharesCpu_ = false;
  ContentionDetector contention_;
  SpinAdvisor advisor_;
  // Of the present or the last idle period: when it began, when its spin ends, and its last tick.
  Time gapBegan_;
  Time spinEnds_;
  Time gapLastSeen_;
};

}  // namespace weft::detail
