#include "cores/idler.h"

#include <algorithm>

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A core source cannot interrupt a sleep, so a granted core wakes this often to look whether it is
// wanted back. The arbiter waits 10 ms for it.
constexpr auto kLongestSleep = 4ms;

// A claimant that has yet to publish to its slot may be waiting for this very CPU. The core sleeps
// this long to let it run, because sched_yield() would not if the core has real-time priority.
constexpr auto kClaimantsTurn = 5us;

Nanoseconds cpuTimeOfCaller() {
  timespec time{};
  rawSyscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, reinterpret_cast<long>(&time), 0);
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
}

}  // namespace

void Idler::setIdling(Idling idling) {
  sharesCpu_ = idling == Idling::kPollIfAlone;
  idling_ = sharesCpu_ ? Idling::kPoll : idling;
  core_.setHasCpuToItself(keepsCpu());
  contention_.restart();
}

void Idler::review() {
  if (sharesCpu_) {
    // The helpers of computations want the CPU too, but could not take it from a polling core.
    const bool isWanted = computations_.areUnderWay();
    if (isWanted) contention_.restart();
    const bool isAlone = !isWanted && contention_.allowsPolling(core_.now(), cpuTimeOfCaller);
    idling_ = isAlone ? Idling::kPoll : Idling::kAdapt;
    core_.setHasCpuToItself(isAlone);
  }
  if (keepsCpu()) idling_ = io_.hasDevice() ? Idling::kPollDevice : Idling::kPoll;
}

bool Idler::watchesIo() const {
  return core_.isShared() ? cores_.servingCores() == 0 : core_.role() == CoreRole::kServing;
}

// The end of a gap is noted only when the next one begins, so that it never delays a thread.
bool Idler::isSpinOver() {
  if (const Time began = core_.meter().idleSince(); began != gapBegan_) {
    advisor_.endGap(gapLastSeen_ - gapBegan_);
    gapBegan_ = began;
    spinEnds_ = began + advisor_.beginGap();
  }
  gapLastSeen_ = core_.now();
  return gapLastSeen_ >= spinEnds_;
}

// A core sleeps with no thread in its slots. So every wake-up for it has to claim a slot, and the
// claimant learns from the same compare-and-swap that it must interrupt the sleep.
void Idler::sleepUntilWork() {
  SlotTable& slots = core_.slots();
  evictor_.moveOut(slots.waiting());
  if (!slots.markAsleep()) {
    if (!keepsCpu() && slots.findRunnable(core_.lastSlot()) == SlotTable::kNone) {
      io_.sleep(Clock::now() + kClaimantsTurn, false);
    }
    return;
  }
  if (!slotless_.backlog.isEmpty()) core_.placer().drainBacklog(slotless_);
  // The shared core leaves I/O and timers to any serving core. A change in those interrupts it.
  const bool watchIo = watchesIo();
  const Time due = watchIo || !core_.isShared() ? slotless_.timers.earliest() : kNever;
  const Time latest = core_.now() + (keepsCpu() ? kLongestBusyPoll : kLongestSleep);
  io_.sleep(core_.isGrantable() ? std::min(due, latest) : due, watchIo, keepsCpu());
  slots.markAwake();
  // If I/O has become another core's job, that core may have found this one still the watcher.
  if (watchIo && !watchesIo()) cores_.interruptSleepers();
  activity_.noteActivity();
  core_.readClock();
}

void Idler::sleepWhileIdled() {
  core_.meter().tick(Clock::now(), true);
  evictor_.moveOut(core_.slots().state().mask());
  io_.disarmAll();
  contention_.restart();
  const bool isEmpty = core_.slots().refresh() == 0;
  io_.sleep(Clock::now() + (isEmpty ? kLongestSleep : kClaimantsTurn), false);
  core_.readClock();
}

}  // namespace weft::detail
