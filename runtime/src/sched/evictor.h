#pragma once

#include "sched/dispatcher.h"
#include "sched/placer.h"
#include "thread/thread_pool.h"

namespace weft::detail {

// Takes threads out of one core's slots: it parks those that wait, and has the others placed anew.
// Each Core owns one and calls it on its own stack. Takeover makes one for a core that it has
// seized. Either way, the caller holds the core's DispatchLock and no user thread of the core is
// using the stack that the caller is on.
class Evictor {
 public:
  Evictor(Dispatcher& core, ThreadPool& pool)
      : core_(core), slots_(core.slots()), placer_(core.placer()), pool_(pool) {}

  // Carries out the slot's handoff, if it has one. False if the slot turned out to hold nothing.
  bool settleHandoff(int slot) {
    if ((slots_.word(slot) & kHandoff) == 0) return true;
    if (Thread* displaced = slots_.acceptHandoff(slot)) pool_.give(*displaced);
    return slots_.hasYielded(slot);
  }

  // Moves out the threads of these slots. It skips a slot whose claimant has yet to publish.
  void moveOut(SlotMask slots);

  // Moves out every thread, if Dispatcher::requestMigration() has asked for that.
  void migrateIfRequested();

  // Moves out the threads whose class no longer includes this core.
  void moveOutMisplaced();

  // Lets the backlog's threads have slots, if need be in turns with the threads that have one.
  void serveBacklog(SlotlessThreads& slotless);

  // If threads wait for a stack, gives the pool those that the core's free slots are keeping.
  void shareSpareStacks() {
    if (pool_.hasWaiters()) slots_.takeAllVacant([&](Thread& vacant) { pool_.give(vacant); });
  }

  // Closes the core, moves out all its threads and gives its spare stacks to the pool.
  void closeAndEmpty();

 private:
  Dispatcher& core_;
  SlotTable& slots_;
  Placer& placer_;
  ThreadPool& pool_;
};

}  // namespace weft::detail
