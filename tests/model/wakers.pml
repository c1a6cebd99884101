// waiting.h, thread.cc and wait_queue.cc: what other threads do to a thread's word.

// Step K1 on the record `moving`, as part of the caller's step. Leaves NONE there unless it is the
// one to clear kParked.
inline changeWord(changed) {
  loaded = word[moving];
  word[moving] = (changed) & ~kParked;
  if
  :: loaded & kParked -> leavePlace(moving)
  :: else -> moving = NONE
  fi;
  loaded = 0
}

// Step K2.
inline unpark() {
  if
  :: moving != NONE -> place(NONE)
  :: else -> moving = 0
  fi
}

#define hasEnded(t) (generationOf(word[threads[t].record]) != threads[t].generation)

// Waits until the id of `t` is known, and signals it.
inline signal(t) {
  atomic {
    threads[t].life != Unborn;
    moving = threads[t].record;
    if
    :: moving == NONE
#ifndef BUG_NO_GENERATION_CHECK
    :: moving != NONE && hasEnded(t) -> moving = NONE
#else
    :: moving != NONE && !(word[moving] & kLive) -> moving = NONE
#endif
    :: else -> signalsOwed[t]++; changeWord(loaded + kOneSignal)
    fi
  }
  unpark()
}

// Waits until `t` is in the WaitQueue for its step `atStep`, and then is unlockAndWake(1). Does
// nothing if that wait has timed out.
inline notify(t, atStep) {
  if
  :: atomic { isOver(t) || threads[t].step > atStep -> moving = NONE }
  :: atomic {
       queued != NONE && threads[t].step == atStep ->
       moving = queued;
       queued = NONE;
       notificationsOwed[t]++
     }
     atomic { changeWord(loaded ^ kWoken) }
  fi;
  unpark()
}

inline join(t) {
  threads[t].life != Unborn;
  if
  :: threads[t].record == NONE || hasEnded(t)
  :: else ->
     atomic { !joinersLocked -> joinersLocked = true }
     if
     :: hasEnded(t) -> joinersLocked = false
     :: atomic { !hasEnded(t) -> word[threads[t].record] = word[threads[t].record] | kJoined }
        atomic { joinerQueued = true; joinersLocked = false }
        !joinerQueued
     fi
  fi;
  require(JoinAfterEnd, isOver(t))
}
