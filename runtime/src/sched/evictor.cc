#include "sched/evictor.h"

namespace weft::detail {

void Evictor::moveOut(SlotMask slots) {
  forEachSlot(slots, [&](int slot) {
    if (slots_.isPublished(slot) && settleHandoff(slot)) placer_.relocate(slots_.evict(slot));
  });
}

void Evictor::migrateIfRequested() {
  if (!core_.takeMigrationRequest()) return;
  const SlotMask taken = slots_.state().mask();
  forEachSlot(taken, [&](int slot) {
    if (!slots_.isPublished(slot)) core_.repeatMigrationRequest();
  });
  moveOut(taken);
}

void Evictor::moveOutMisplaced() {
  // Most threads of a core have the same class, so one answer from the policy serves for many.
  ThreadClass allowed = -1;
  forEachSlot(slots_.state().mask(), [&](int slot) {
    const Word word = slots_.word(slot);
    if ((word & kLive) == 0 || classOf(word) == allowed) return;
    if (placer_.belongsOn(core_, classOf(word))) {
      allowed = classOf(word);
    } else {
      moveOut(slotBit(slot));
    }
  });
}

void Evictor::serveBacklog(SlotlessThreads& slotless) {
  if (slots_.state().count() < kSlots) return placer_.drainBacklog(slotless);
  // Threads that only ever yield would hold every slot for good, so the one that ran last goes
  // behind the backlog.
  if (slots_.hasYielded(core_.lastSlot())) {
    const Evicted evicted = slots_.evict(core_.lastSlot());
    placer_.drainBacklog(slotless);
    placer_.relocate(evicted);
  }
}

void Evictor::closeAndEmpty() {
  slots_.close();
  // A slot that was claimed just before may not have been published yet.
  for (Backoff backoff; slots_.refresh() != 0; backoff.pause()) moveOut(slots_.state().mask());
  forEachSlot(kAllSlots, [&](int slot) {
    if (Thread* vacant = slots_.takeVacant(slot)) pool_.give(*vacant);
  });
}

}  // namespace weft::detail
