// What a core does on its base: parking, moving threads, polling I/O, sleeping and leaving.

#include <array>

#include "core.h"
#include "scheduler.h"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

// A thread that waits through two reviews is parked. Its wake-up then costs a placement, well
// under a thousandth of the time that it waited.
constexpr auto kReviewInterval = 500us;

// A busy core polls for I/O this often, which takes about a tenth of its time at worst.
constexpr auto kBusyPollInterval = 5us;

// From this many taken slots on, waiting threads are parked at once to leave room for creations.
constexpr int kCrowded = 40;

}  // namespace

bool Core::mustLeave() const { return isShared() ? stopped_.load() : source_->mustReleaseCore(); }

bool Core::isCrowded() const { return slotsTaken_ >= kCrowded && slots_.waiting() != 0; }

bool Core::isPollDue() const {
  return scheduler_.poller().isWatching() && (meter_.isIdle() || now_ >= nextPoll_);
}

bool Core::hasChores() const {
  return now_ >= nextReview_ || isCrowded() || isPollDue() || (isShared() && meter_.isIdle()) ||
         now_ >= scheduler_.timers().earliest() || !scheduler_.backlog().isEmpty() || mustLeave();
}

// Returns false if the core must leave instead.
bool Core::doChores() {
  if (mustLeave()) return false;
  if (isCrowded()) moveOut(slots_.waiting());
  if (now_ >= nextReview_) review();
  if (!scheduler_.backlog().isEmpty()) serveBacklog();
  if (isShared() && meter_.isIdle()) sleep();
  scheduler_.wakeDueThreads(now_);
  if (isPollDue()) {
    scheduler_.poller().poll();
    nextPoll_ = now_ + kBusyPollInterval;
  }
  if (meter_.isIdle()) now_ = Clock::now();
  return true;
}

void Core::review() {
  nextReview_ = now_ + kReviewInterval;
  moveOut(slots_.takeLongWaiting());
  if (!isShared()) {
    if (meter_.isIdle()) scheduler_.rescueStalledCores(*this, now_);
  } else if (scheduler_.heldCores() != 0) {
    forEachSlot(slots_.state().mask(), [&](int slot) {
      const Word word = slots_.word(slot);
      if ((word & kLive) != 0 && scheduler_.hasCoresFor(classOf(word))) moveOut(slotBit(slot));
    });
  }
}

void Core::serveBacklog() {
  if (slots_.state().hasRoom()) return scheduler_.drainBacklog();
  // Threads that only ever yield would hold every slot for good, so they take turns with it.
  if (slots_.hasYielded(slot_)) {
    const Evicted evicted = slots_.evict(slot_);
    scheduler_.drainBacklog();
    scheduler_.relocate(evicted);
  }
}

// The shared core sleeps with no thread in its slots, so every wake-up for it claims one, and a
// claim learns from the same compare-and-swap that it must interrupt the sleep.
void Core::sleep() {
  moveOut(slots_.waiting());
  if (!slots_.markAsleep()) {
    // A claimant has yet to publish, and may be waiting for this very CPU.
    if (slots_.findRunnable(slot_) == SlotTable::kNone) yieldKernelThread();
    return;
  }
  if (!scheduler_.backlog().isEmpty()) scheduler_.drainBacklog();
  // Dedicated cores see to I/O and timers. A change in their number interrupts the sleep.
  const bool alone = scheduler_.heldCores() == 0;
  scheduler_.poller().sleep(alone ? scheduler_.timers().earliest() : kNever, alone);
  slots_.markAwake();
  scheduler_.noteActivity();
  now_ = Clock::now();
}

void Core::close() {
  slots_.close();
  // A slot that was claimed just before may not have been published yet.
  for (Backoff backoff; slots_.refresh() != 0; backoff.pause()) moveOut(slots_.state().mask());
  forEachSlot(kAllSlots, [&](int slot) {
    if (Thread* vacant = slots_.takeVacant(slot)) scheduler_.pool().give(*vacant);
  });
  meter_.endHolding(Clock::now());
}

// Returns false if the slot turned out to hold nothing.
bool Core::settleHandoff(SlotTable& table, int slot) {
  if ((table.word(slot) & kHandoff) == 0) return true;
  if (Thread* displaced = table.acceptHandoff(slot)) scheduler_.pool().give(*displaced);
  return table.hasYielded(slot);
}

// Parks the waiting threads among `slots` and places the others anew.
void Core::moveOut(SlotMask slots) {
  forEachSlot(slots, [&](int slot) {
    if (slots_.isPublished(slot) && settleHandoff(slots_, slot)) {
      scheduler_.relocate(slots_.evict(slot));
    }
  });
}

void Core::takeOverFrom(Core& victim, std::uint64_t seenActivity) {
  if (!victim.lock_.trySeize(seenActivity)) return;
  SlotTable& table = victim.slots_;
  std::array<Evicted, kSlots> taken;
  std::size_t count = 0;
  forEachSlot(table.state().mask() & ~slotBit(victim.slot_), [&](int slot) {
    if (table.isPublished(slot) && settleHandoff(table, slot)) taken[count++] = table.evict(slot);
  });
  victim.lock_.endSeizure();

  for (std::size_t index = 0; index < count; ++index) scheduler_.relocate(taken[index], this);
  meter_.takenOver.add(static_cast<std::int64_t>(count));
}

}  // namespace weft::detail
