// core.cc, idler.cc and core_io.cc: the kernel thread of one core.
//
// A core that is awake may poll at any time, and may also go to sleep without having polled. A
// granted core really wakes every 4 ms. Here it does so only to leave, so that those wake-ups
// cannot make up for one that was lost.

#define watchesIo (isShared -> servingCores == 0 : cores[me].serving)
#define pollsSharedSet \
  (!cores[me].hasRing || cores[me].isSharedSetReadable || listedIn == SHARED_SET)
#define isPollDue (listedIn == SHARED_SET || needsPolling(me))
// A poll that would find nothing changes nothing, and is left out.
#define wouldPollFind \
  (hasEdge(me) || cores[me].ringInterrupted || \
   ((pollsSharedSet || cores[me].isSharedSetWatched) && \
    (hasEdge(SHARED_SET) || timerEdge || (interrupts && !hasWatcher))))

// CoreIo::poll(). It leaves the shared set's events in `taken`.
inline poll() {
#ifdef RINGS
  if
  :: cores[me].hasRing -> pollRing()
  :: else
  fi;
#endif
  atomic {
    if
    :: pollsSharedSet -> take()
    :: else
    fi;
    cores[me].isSharedSetReadable = false
  }
}

#define wakeUp() cores[me].sleepState = kAwake; timed = false

// CoreIo::sleep(), after the choice of the watcher.
inline sleep() {
  if
  :: atomic { cores[me].sleepState != kAwake -> wakeUp() }
  :: atomic {
       cores[me].sleepState == kAwake && !isWatcher && !cores[me].hasRing ->
       cores[me].sleepState = kOnFutex
     }
     cores[me].inFutexWait = cores[me].sleepState == kOnFutex;
     atomic { sleepUntil(!cores[me].inFutexWait || (timed && due)); cores[me].inFutexWait = false }
     atomic { wakeUp() }
  :: atomic {
       cores[me].sleepState == kAwake && isWatcher && !cores[me].hasRing ->
       cores[me].sleepState = kInBackend
     }
     sleepInSharedSet();
     atomic { wakeUp() }
#ifdef RINGS
  :: atomic {
       cores[me].sleepState == kAwake && cores[me].hasRing ->
       cores[me].sleepState = kInBackend
     }
     sleepInRing();
     atomic { wakeUp() }
#endif
  fi;
  if
  :: atomic { isWatcher -> hasWatcher = false; isWatcher = false }
  :: !isWatcher
  fi
}

// Idler::sleepUntilWork(). Its first step is markAsleep(). Only a placement touches that flag, and
// it changes nothing that the core reads next, so the two are one step here.
inline sleepUntilWork() {
  atomic {
    !mustLeave && cores[me].runnable == 0 ->
    cores[me].asleep = true;
    watchIo = watchesIo;
    timed = timers && (watchIo || !isShared)
  }
  if
  :: atomic {
       watchIo ->
       isWatcher = !hasWatcher;
       hasWatcher = true
     }
  :: !watchIo
  fi;
  sleep();
  if
#ifndef BUG_WATCH_NOT_HANDED_OVER
  :: atomic { watchIo && !watchesIo -> cores[me].asleep = false; watchIo = false }
     interruptSleepers()
  :: atomic { !watchIo || watchesIo -> cores[me].asleep = false; watchIo = false }
#else
  :: atomic { cores[me].asleep = false; watchIo = false }
#endif
  fi
}

// The rest of Core::maintain(), which polls if `mustPoll`.
inline finishMaintenance() {
  if
  :: mustPoll -> mustPoll = false; poll()
  :: !mustPoll
  fi;
  report();
#ifdef DEADLINE
  // Placer::wakeDueThreads(). Unless the core has slept, its reading of the clock may be old.
  if
  :: atomic { timers && due -> timers = false; hasSlept = false }
     place(OTHER)
  :: atomic { !(timers && due && hasSlept) -> hasSlept = false }
  fi
#else
  hasSlept = false
#endif
}

#define takeOut(t) \
  (cores[me].runnable & bit(t)) -> cores[me].runnable = cores[me].runnable & ~bit(t)

inline serve() {
  do
  :: atomic { takeOut(READER) }
     read()
  :: atomic { takeOut(OTHER); ended = ended | bit(OTHER) }
#ifdef STALL
  // The other thread keeps the core for as long as the reader waits for its socket there.
  :: atomic { armedIn == me && waiters && takeOut(OTHER); cores[me].stalled = true }
     atomic {
       if
       :: !waiters
       :: isRescuing
       fi;
       cores[me].stalled = false;
       ended = ended | bit(OTHER)
     }
#endif
  :: atomic { sleepUntil(mustLeave); break }
  :: if
     :: sleepUntilWork();
        atomic { mustPoll = taken == 0 && isPollDue; hasSlept = true }
     :: atomic { !mustLeave && isPollDue && wouldPollFind -> mustPoll = true }
     fi;
     finishMaintenance()
  od
}

// CoreManager::serveGranted(), with CoreTable::setRole() and Core::close().
proctype KernelThread(byte me) {
  WAKER_LOCALS;
  byte taken; byte set; byte nextCore;
  bool found; bool skipsCall;
  bool watchIo; bool isWatcher; bool timed; bool mustPoll; bool hasSlept;

  if
  :: isShared || cores[me].serving
  :: atomic {
       !isShared && !cores[me].serving && cores[me].granted ->
       cores[me].serving = true;
       servingCores++;
       cores[me].sleepState = kInterrupted
     }
     atomic { beginInterrupt() }  // of the shared core
     endInterrupt()
  fi;
  serve();
  atomic { cores[me].serving = false; servingCores-- }
  interruptSleepers();
  do
  :: atomic { takeOut(READER) }
     place(READER)
  :: atomic { takeOut(OTHER) }
     place(OTHER)
  :: cores[me].runnable == 0 -> break
  od;
#ifdef RINGS
  disarmAll()
#endif
}
