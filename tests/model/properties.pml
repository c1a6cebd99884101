// What must hold, and the bookkeeping that only the checks read.

// Always zero. They put the property's name in the verifier's message.
hidden byte OneCore;        // No stack is in use on two cores, or given away while in use.
hidden byte OnePlace;       // A thread is in one slot, parked, in the backlog or being moved.
hidden byte OneHolder;      // The owner and a thief never both hold a DispatchLock.
hidden byte ResumedOnce;    // Each resumption, and each end of a wait, has a cause of its own.
hidden byte NoStaleSignal;  // block() returns only for a signal that was sent to that thread.
hidden byte JoinAfterEnd;   // join() returns only once its thread has ended.
hidden byte ReleasedEmpty;  // A released core has no claim, thread or stack.
hidden byte NothingLost;    // When nothing can move, all threads are over and all records are free.

#define require(property, condition) assert(property || (condition))

// In how many of a slot, the backlog and the parked state each record's thread is.
byte places[RECORDS];
// Wake-ups that were meant for each thread and that it has not consumed.
byte signalsOwed[THREADS];
byte notificationsOwed[THREADS];
// How many kernel threads hold each core's DispatchLock.
byte holders[CORES] = 1;

// For loops within one step.
hidden byte each;
hidden byte eachSlot;
hidden byte freeRecords;

inline enterPlace(r) {
  require(OnePlace, places[r] == 0 && (word[r] & kLive));
  places[r]++
}

inline leavePlace(r) {
  require(OnePlace, places[r] == 1);
  places[r]--
}

inline requireStackUnused(r) {
  for (each : 0 .. CORES - 1) {
    require(OneCore, cores[each].stack != r)
  }
}

inline requireEmpty(c) {
  require(ReleasedEmpty, cores[c].state == kClosed && !cores[c].waiting && !cores[c].timed);
  for (each : 0 .. SLOTS - 1) {
    require(ReleasedEmpty, mailbox(c, each) == bareMailbox(c, each));
    require(ReleasedEmpty, word[mailbox(c, each)] == kBare)
  }
}

#define restingState(c) (c == kSharedCore -> kAsleep : (cores[c].granted -> 0 : kClosed))

inline requireNothingLost() {
  for (each : 0 .. THREADS - 1) {
    require(NothingLost, isOver(each))
  }
  // The plain threads have returned, leaving the cores, `init` and the search for cycles.
  require(NothingLost, _nr_pr == CORES + 2);
  require(NothingLost, len(backlog) == 0 && !backlogHolds && !backlogLocked && timers == 0);
  freeRecords = spare;
  for (each : 0 .. CORES - 1) {
    require(NothingLost, cores[each].state == restingState(each) && !cores[each].seized);
    for (eachSlot : 0 .. SLOTS - 1) {
      if
      :: mailbox(each, eachSlot) < RECORDS ->
         require(OnePlace, !(freeRecords & bit(mailbox(each, eachSlot))));
         freeRecords = freeRecords | bit(mailbox(each, eachSlot))
      :: else
      fi
    }
  }
  require(NothingLost, freeRecords == bit(RECORDS) - 1)
}
