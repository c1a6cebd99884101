// One turn of a user thread on core `me`: Dispatcher::beginTurn() and the thread's own code, up to the
// point where it has the lock again and looks for the next thread.

#define running mailbox(me, cores[me].turn)
#define my threads[self]
#define wasFlipped ((word[record] & kWoken) != my.wokenAtEnqueue)
#define awaitsFlip (my.stage == Queued || my.stage == TakenOff)
#define othersAreOver ((self == 0 || isOver(0)) && (self == 1 || isOver(1)) && \
                       (self == THREADS - 1 || isOver(THREADS - 1)))

inline nextAction() {
  my.step++;
  my.stage = Outside;
  my.wokenAtEnqueue = 0;
  my.due = false
}

inline resume(s) {
  atomic {
    cores[me].turn = s;
    record = running;
    require(OnePlace, record < RECORDS && places[record] == 1);
    require(OnePlace, (word[record] & (kLive | kParked)) == kLive);
    cores[me].stack = NONE;
    requireStackUnused(record);
    cores[me].stack = record;
    self = payload[record];
    require(ResumedOnce, word[record] != my.seen || (hasDeadline(self) && my.due));
    my.seen = kRunnable;
    endWait(me, s);
    cores[me].isBare = cores[me].isBare | bit(s);
    s = 0; holdsThread = false
  }
  unlock(me);
#ifndef BUG_TIMER_NOT_CANCELLED
  if
  :: atomic { timerArmed[record] -> timerArmed[record] = false; timers = timers & ~bit(record) }
  :: !timerArmed[record]
  fi
#endif
}

// Each branch that reads the word is step W1. It leaves the loop to suspend itself on `my.seen`,
// to yield if that is kRunnable, or to end.
inline act() {
  do
  :: atomic { action(self) == Yield -> nextAction(); break }
  :: atomic { action(self) == Compute && othersAreOver -> nextAction() }

  :: atomic {
       action(self) == Block && (word[record] & kSignals) != my.seenSignals ->
       require(NoStaleSignal, signalsOwed[self] != 0);
       signalsOwed[self] = 0;
       my.seenSignals = word[record] & kSignals;
       nextAction()
     }
  :: atomic {
       action(self) == Block && (word[record] & kSignals) == my.seenSignals ->
       my.seen = word[record];
       break
     }

  :: atomic {
       (action(self) == Wait || action(self) == TimedWait) && my.stage == Outside ->
       my.wokenAtEnqueue = word[record] & kWoken;
       queued = record;
       my.stage = Queued
     }
  :: atomic {
       awaitsFlip && wasFlipped ->
       require(ResumedOnce, notificationsOwed[self] == 1);
       notificationsOwed[self] = 0;
       nextAction()
     }
  :: atomic { hasDeadline(self) && !wasFlipped -> my.stage = TimedOut; my.due = false }
  :: atomic { awaitsFlip && !wasFlipped && !my.due -> my.seen = word[record]; break }
  :: atomic {
       my.stage == TimedOut && queued == record ->
       require(NothingLost, notificationsOwed[self] == 0);
       queued = NONE;
       nextAction()
     }
  :: atomic {
       my.stage == TimedOut && queued != record ->
#ifndef BUG_LATE_WAKE_NOT_AWAITED
       my.stage = TakenOff
#else
       notificationsOwed[self] = 0;
       nextAction()
#endif
     }

  // retire()
  :: atomic {
       action(self) == Exit ->
       loaded = word[record] & kJoined;
       word[record] = vacantWord(word[record]);
       leavePlace(record);
       my.life = Ended;
       my.seenSignals = 0;
       signalsOwed[self] = 0
     }
     if
     :: atomic { loaded && !joinersLocked -> joinerQueued = false; loaded = 0 }
     :: !loaded
     fi;
     break
  od
}

inline takeTurn(s) {
  resume(s);
  act();
  lock(me);
  if
  :: atomic {  // vacate()
       my.life == Ended ->
       slot = cores[me].turn;
       cores[me].suspendedOn[slot] = (my.generation + 1) << 8;
       cores[me].isBare = cores[me].isBare & ~bit(slot);
       free(me, slot);
       self = 0; record = 0; slot = 0
     }
  :: atomic {  // markYielded(), or step W2
       my.life != Ended ->
       cores[me].suspendedOn[cores[me].turn] = my.seen;
       if
       :: my.seen != kRunnable ->
          cores[me].waiting = cores[me].waiting | bit(cores[me].turn);
          cores[me].timed = cores[me].timed | (hasDeadline(self) << cores[me].turn)
       :: else
       fi;
       self = 0; record = 0
     }
  fi
}
