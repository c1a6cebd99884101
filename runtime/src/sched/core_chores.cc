// What a core does on its base: parking, moving threads, polling I/O, sleeping and leaving.

#include <array>

#include "diag/trace_buffer.h"
#include "sched/core.h"
#include "sched/scheduler.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A thread that waits through two reviews is parked. Its wake-up then costs a placement, well
// under a thousandth of the time that it waited.
constexpr auto kReviewInterval = 500us;

// A busy core polls for I/O this often, which takes about a tenth of its time at worst. While it
// has more than a few threads to run it leaves the events with the kernel, for up to a review
// interval, and so takes them in larger batches.
constexpr auto kBusyPollInterval = 5us;
constexpr int kFewThreads = 4;

// With several cores, one in this many descriptors with an event moves to its thread's core.
constexpr unsigned kShedEvery = 256;

// From this many taken slots on, waiting threads are parked at once to leave room for creations.
constexpr int kCrowded = 40;

// A core source cannot interrupt a sleep, so a dedicated core looks this often whether it is wanted
// back. The arbiter waits 10 ms for it.
constexpr auto kLongestSleep = 4ms;

}  // namespace

bool Core::mustLeave() const {
  return source_ != nullptr ? source_->mustReleaseCore() : stopped_.load();
}

bool Core::isCrowded() const { return slotsTaken_ >= kCrowded && slots_.waiting() != 0; }

bool Core::isPollDue() const {
  if (!(scheduler_.poller().isWatching() && id_ != kBackgroundCore) && !ring_.hasEvents()) {
    return false;
  }
  if (meter_.isIdle()) return true;
  const bool hasFew = slotsTaken_ - std::popcount(slots_.waiting()) <= kFewThreads;
  return now_ - lastPoll_ >= (hasFew ? kBusyPollInterval : kReviewInterval);
}

void Core::pollIo() {
  lastPoll_ = now_;
  if (scheduler_.poller().isWatching()) scheduler_.poller().poll();
  if (!ring_.hasEvents()) return;
  const int serving = scheduler_.servingCores();
  ring_->reap(isShared() && serving != 0 ? 1 : serving > 1 ? kShedEvery : 0);
}

void Core::surrenderEvents() {
  if (!ring_.hasEvents()) return;
  ring_->reap(1);
  // The core may have gone to sleep meanwhile, and this taken the event that was to wake it.
  ring_->interrupt();
}

bool Core::hasChores() const {
  return now_ >= nextReview_ || isCrowded() || isPollDue() ||
         (sleepsWhenIdle_ && meter_.isIdle()) || now_ >= lane_.timers.earliest() ||
         !lane_.backlog.isEmpty() || mustMigrate_.load(std::memory_order_relaxed) || mustLeave();
}

// Returns false if the core must leave instead.
bool Core::doChores() {
  if (role() == Role::kIdled) stayIdle();
  if (mustLeave()) return false;
  if (mustMigrate_.load(std::memory_order_relaxed) && mustMigrate_.exchange(false)) {
    const SlotMask taken = slots_.state().mask();
    forEachSlot(taken, [&](int slot) {
      if (!slots_.isPublished(slot)) mustMigrate_.store(true, std::memory_order_relaxed);
    });
    moveOut(taken);
  }
  if (isCrowded()) moveOut(slots_.waiting());
  if (now_ >= nextReview_) review();
  if (!lane_.backlog.isEmpty()) serveBacklog();
  if (sleepsWhenIdle_ && meter_.isIdle() && !ring_.hasEvents()) sleep();
  scheduler_.wakeDueThreads(lane_, now_);
  if (isPollDue()) pollIo();
  if (meter_.isIdle()) now_ = Clock::now();
  return true;
}

void Core::review() {
  nextReview_ = now_ + kReviewInterval;
  moveOut(slots_.takeLongWaiting());
  if (isDedicated() && meter_.isIdle()) scheduler_.rescueStalledCores(*this, now_);

  ThreadClass welcome = -1;
  forEachSlot(slots_.state().mask(), [&](int slot) {
    const Word word = slots_.word(slot);
    if ((word & kLive) == 0 || classOf(word) == welcome) return;
    if (belongsHere(classOf(word))) {
      welcome = classOf(word);
    } else {
      moveOut(slotBit(slot));
    }
  });
}

bool Core::belongsHere(ThreadClass threadClass) const {
  const CoreList& cores = scheduler_.classes().coresOf(threadClass);
  return isShared() ? cores.size() == 0 : cores.contains(id_);
}

void Core::serveBacklog() {
  if (slots_.state().count() < kSlots) return scheduler_.drainBacklog(lane_);
  // Threads that only ever yield would hold every slot for good, so they take turns with it.
  if (slots_.hasYielded(slot_)) {
    const Evicted evicted = slots_.evict(slot_);
    scheduler_.drainBacklog(lane_);
    scheduler_.relocate(evicted);
  }
}

// A core sleeps with no thread in its slots, so every wake-up for it claims one, and a
// claim learns from the same compare-and-swap that it must interrupt the sleep.
void Core::sleep() {
  moveOut(slots_.waiting());
  if (!slots_.markAsleep()) {
    // A claimant has yet to publish, and may be waiting for this very CPU. Yielding would not let
    // it run on a lent core.
    if (slots_.findRunnable(slot_) == SlotTable::kNone) sleeper_.sleep(Clock::now() + 5us, false);
    return;
  }
  if (!lane_.backlog.isEmpty()) scheduler_.drainBacklog(lane_);
  // The shared core leaves I/O and timers to any serving core. A change in those interrupts it.
  const bool onDuty = !isShared() || scheduler_.servingCores() == 0;
  const Time due = onDuty ? lane_.timers.earliest() : kNever;
  const bool watchIo = isShared() ? onDuty : role() == Role::kServing;
  sleeper_.sleep(isDedicated() ? std::min(due, now_ + kLongestSleep) : due, watchIo);
  slots_.markAwake();
  // If the duty has changed hands, its new holder may have found the Poller still taken.
  if (watchIo && (isShared() ? scheduler_.servingCores() != 0 : role() != Role::kServing)) {
    scheduler_.interruptSleepers();
  }
  scheduler_.noteActivity();
  now_ = Clock::now();
}

void Core::stayIdle() {
  meter_.tick(Clock::now(), true);
  while (role() == Role::kIdled && !mustLeave()) {
    moveOut(slots_.state().mask());
    if (ring_) {
      ring_->drain();
      ring_->reap(0);
    }
    const bool isEmpty = slots_.refresh() == 0;
    sleeper_.sleep(Clock::now() + (isEmpty ? kLongestSleep : 5us), false);
  }
  now_ = Clock::now();
}

void Core::close() {
  slots_.close();
  // A slot that was claimed just before may not have been published yet.
  for (Backoff backoff; slots_.refresh() != 0; backoff.pause()) moveOut(slots_.state().mask());
  forEachSlot(kAllSlots, [&](int slot) {
    if (Thread* vacant = slots_.takeVacant(slot)) scheduler_.pool().give(*vacant);
  });
  if (ring_) ring_->drain();
  meter_.endHolding(Clock::now());
  if (trace_ != nullptr) trace_->endGrant();
}

// Returns false if the slot turned out to hold nothing.
bool Core::settleHandoff(int slot) {
  if ((slots_.word(slot) & kHandoff) == 0) return true;
  if (Thread* displaced = slots_.acceptHandoff(slot)) scheduler_.pool().give(*displaced);
  return slots_.hasYielded(slot);
}

// Parks the waiting threads among `slots` and places the others anew.
void Core::moveOut(SlotMask slots) {
  forEachSlot(slots, [&](int slot) {
    if (slots_.isPublished(slot) && settleHandoff(slot)) {
      scheduler_.relocate(slots_.evict(slot));
    }
  });
}

int Core::surrenderThreads(std::uint64_t seenActivity, Core* preferred) {
  if (!lock_.trySeize(seenActivity)) return 0;
  std::array<Evicted, kSlots> taken;
  int count = 0;
  forEachSlot(slots_.state().mask() & ~slotBit(slot_), [&](int slot) {
    if (slots_.isPublished(slot) && settleHandoff(slot)) taken[count++] = slots_.evict(slot);
  });
  lock_.endSeizure();

  for (int index = 0; index < count; ++index) {
    // Among many cores they spread out, or the heap would only move. Among two they would come
    // back.
    if (preferred != nullptr && preferred->slots_.state().count() != 0 &&
        scheduler_.servingCores() > 2) {
      preferred = nullptr;
    }
    scheduler_.relocate(taken[index], preferred);
  }
  return count;
}

}  // namespace weft::detail
