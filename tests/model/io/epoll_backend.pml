// epoll_backend.cc: the shared set, with its eventfd and its timerfd.

#define isSharedSetReady (interrupts || timerEdge || hasEdge(SHARED_SET))

// The deadline comes, and a moment later the kernel notices.
proctype Clock() {
  due = true;
end:
  do
  :: atomic { timerRuns -> timerRuns = false; timerEdge = true }
  od
}

// EpollBackend::take(), as part of the caller's step.
inline take() {
  taken = interrupts * kInterruptToken + timerEdge * kTimerToken +
          hasEdge(SHARED_SET) * kSocketToken;
  timerEdge = false;
  edgeIn = (edgeIn == SHARED_SET -> NONE : edgeIn)
}

// Two cores can pass one interrupt back and forth for as long as each becomes the watcher between
// two instructions of the other. That is harmless, so the labels exempt it from NoSpinning.
inline clearInterrupts() {
  if
  :: !hasWatcher ->
     interrupts = false;
     if
#ifndef BUG_CLEAR_WITHOUT_SECOND_LOOK
     :: hasWatcher ->
progress_repeated:
        interrupts = true
#endif
     :: else
     fi
  :: hasWatcher ->
progress_left:
     skip
  fi
}

inline report() {
  do
  :: taken & kInterruptToken -> taken = taken & ~kInterruptToken; clearInterrupts()
  :: (taken & (kInterruptToken | kTimerToken)) == kTimerToken ->
     taken = taken & ~kTimerToken;
#ifndef BUG_TIMER_EDGE_NOT_PASSED_ON
     if
     :: hasWatcher -> interrupts = true
     :: else
     fi
#endif
  :: taken == kSocketToken -> taken = 0; reportEdge()
  :: taken == 0 -> break
  od
}

// EpollBackend::sleep(), until the deadline if `timed`.
inline sleepInSharedSet() {
  if
  :: timed && due -> atomic { take() }
  :: atomic { !(timed && due) -> timerDue = timerDue && !due }
     atomic {
       if
       :: timed && !timerDue -> timerDue = true; timerRuns = true; timerEdge = false
       // The timer is stopped if it is within kTimerMargin.
       :: !timed && timerDue -> timerDue = false; timerRuns = false; timerEdge = false
       :: !timed || timerDue
       fi;
       sleepers++;
       require(OneWatcher, sleepers == 1)
     }
     atomic { sleepUntil(isSharedSetReady); sleepers--; take() }
  fi
}
