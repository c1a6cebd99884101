// evictor.cc, idler.cc, takeover.cc and timer_queue.h: what core `me` does on its own stack.

// Placer::relocate() of what evict() returned: steps P1 and P2.
inline relocate(preferred) {
  atomic {
    if
    :: evictedOn != kRunnable ->
       timerArmed[evicted] = timerArmed[evicted] || evictedTimed;
#ifdef BUG_PARK_WITH_STORE
       word[evicted] = evictedOn
#endif
    :: else
    fi;
    if
    :: word[evicted] == evictedOn ->
       word[evicted] = evictedOn | kParked;
       enterPlace(evicted);
       timers = timers | (evictedTimed << evicted);
       moving = NONE
    :: else -> moving = evicted
    fi;
    evicted = 0; evictedOn = 0
  }
  if
  :: atomic { moving != NONE -> evictedTimed = false }
     place(preferred)
  :: atomic {
       moving == NONE ->
#ifndef BUG_TIMER_WITHOUT_INTERRUPT
       interrupted = interrupted || (evictedTimed && servingCores == 0 && me != kSharedCore);
#endif
       moving = 0; evictedTimed = false
     }
  fi
}

// Takes the lowest slot off `slots`, and evicts its thread if it has one. Sets `holdsThread`.
inline evictNext(c) {
  atomic { slot = lowestBit(slots); slots = slots & ~bit(slot); holdsThread = isPublished(c, slot) }
  if
  :: holdsThread -> holdsThread = false; settleHandoff(c, slot)
  :: else
  fi;
  if
  :: holdsThread -> evict(c, slot)
  :: else
  fi;
  slot = 0
}

inline moveOut() {
  do
  :: slots == 0 -> break
  :: else ->
     evictNext(me);
     if
     :: holdsThread -> holdsThread = false; relocate(NONE)
     :: else
     fi
  od
}

// TimerQueue::takeDue() and the placement that follows. The first deadline comes at this moment.
inline wakeDueThread() {
  atomic {
    if
    :: timers == 0 -> moving = NONE
    :: timers & bit(0) -> moving = 0
    :: timers & bit(1) -> moving = 1
    :: timers & bit(2) -> moving = 2
    fi;
    if
    :: moving != NONE ->
       timers = timers & ~bit(moving);
       threads[payload[moving]].due = hasDeadline(payload[moving]);
#ifndef BUG_TIMER_ALWAYS_PLACES
       changeWord(loaded)
#else
       places[moving] = places[moving] - ((word[moving] & kParked) != 0);
       word[moving] = word[moving] & ~kParked
#endif
    :: else
    fi
  }
  unpark()
}

// `rotating` says that the core was found full, with a thread that has yielded.
inline serveBacklog() {
  if
  :: rotating -> slot = cores[me].turn; evict(me, slot); slot = 0
  :: else
  fi;
  drainBacklog();
  if
  :: rotating -> rotating = false; relocate(NONE)
  :: else
  fi
}

// Idler::sleepUntilWork() from markAsleep() on.
inline sleep() {
  if
  :: maskOf(me) != 0 -> anyRunnable(me)  // A claimant has yet to publish.
  :: atomic {
       maskOf(me) == 0 ->
#ifndef BUG_SLEEP_WITHOUT_FLAG
       cores[me].state = kAsleep
#endif
     }
#ifndef BUG_SLEEP_IGNORES_BACKLOG
     if
     :: backlogHolds -> drainBacklog()
     :: else
     fi;
#endif
     if
     :: servingCores == 0 -> untilDeadline = timers != 0
     :: else
     fi;
     if
     :: atomic { interrupted -> interrupted = false; untilDeadline = false }
     :: untilDeadline
     fi;
     cores[me].state = cores[me].state & ~kAsleep;
#ifdef DEADLINES
     if
     :: untilDeadline -> untilDeadline = false; wakeDueThread()
     :: else
     fi
#endif
  fi
}

inline close() {
  cores[me].state = cores[me].state | kClosed;
  do
  :: atomic { maskOf(me) == 0 -> cores[me].known = 0; break }
#ifdef BUG_CLOSE_WITHOUT_WAITING
  :: maskOf(me) != 0 && !isPublished(me, 0) && !isPublished(me, SLOTS - 1) -> break
#endif
  // A round in which no slot is published changes nothing.
  :: atomic {
       isPublished(me, 0) || isPublished(me, SLOTS - 1) ->
       cores[me].known = maskOf(me);
       slots = maskOf(me)
     }
     moveOut()
  od;
  do  // takeVacant()
  :: atomic {
       slot < SLOTS ->
       if
       :: !(word[mailbox(me, slot)] & kBare) -> box = mailbox(me, slot); makeBare(me, slot); give()
       :: else
       fi;
       slot++
     }
  :: atomic { slot == SLOTS -> slot = 0; requireEmpty(me); break }
  od
}

// Takeover::moveThreadsFrom() once `seenActivity` has been loaded. With two slots, it takes one thread.
inline takeOverFrom(victim) {
  atomic { !cores[victim].seized -> cores[victim].seized = true }  // T1; T2 is a fence
  if                                                               // T3
#ifndef BUG_SEIZE_WITHOUT_CHECK
  :: atomic { cores[victim].activity != seenActivity -> seenActivity = 0 }
     cores[victim].seized = false
  :: atomic {
       cores[victim].activity == seenActivity ->
#else
  :: atomic {
#endif
       holders[victim]++;
       require(OneHolder, holders[victim] == 1);
       seenActivity = 0
     }
#ifndef BUG_TAKE_RUNNING_THREAD
     slots = maskOf(victim) & ~bit(cores[victim].turn);
#else
     slots = maskOf(victim);
#endif
     if
     :: slots != 0 -> evictNext(victim)
     :: else
     fi;
     atomic { holders[victim]--; cores[victim].seized = false }
     if
     :: holdsThread -> holdsThread = false; relocate(me)
     :: else
     fi
  fi
}
