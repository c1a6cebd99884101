// uring_backend.cc: a core's own epoll set, and the ring that watches it and in which it sleeps.

// Ring::hasWork()
#define hasRingWork(c) \
  (cores[c].ringInterrupted || (cores[c].isSetWatched && hasEdge(c)) || \
   (cores[c].isSharedSetWatched && isSharedSetReady))

#ifndef BUG_READABLE_SET_NOT_POLLED
#define needsPolling(c) \
  (cores[c].hasRing && (!cores[c].isSetWatched || hasRingWork(c) || cores[c].isSharedSetReadable))
#else
#define needsPolling(c) (cores[c].hasRing && (!cores[c].isSetWatched || hasRingWork(c)))
#endif

// Takes the completions, as part of the caller's step.
inline enter() {
  cores[me].ringInterrupted = false;
  cores[me].isSetWatched = cores[me].isSetWatched && !hasEdge(me);
  if
  :: cores[me].isSharedSetWatched && isSharedSetReady ->
     cores[me].isSharedSetWatched = false;
     cores[me].isSharedSetReadable = true
  :: else
  fi
}

// UringBackend::disarm() on core `c`, as part of the caller's step.
inline disarm(c) {
  if
  :: armedIn == c -> armedIn = NONE; listedIn = NONE; edgeIn = NONE
  :: else
  fi
}

// UringBackend::pollSet() on core `c`. Sets `found`.
inline pollSet(c, mustMove, mayMove) {
  atomic { found = hasEdge(c); edgeIn = (edgeIn == c -> NONE : edgeIn) }
  if
  :: found ->
#ifdef BUG_EDGE_BEFORE_DISARMING
     reportEdge();
#endif
     if
     :: atomic { mustMove || mayMove -> disarm(c) }
     :: !(mustMove)
     fi;
#ifndef BUG_EDGE_BEFORE_DISARMING
     reportEdge()
#endif
  :: else
  fi
}

// UringBackend::poll(), up to its poll of the shared set.
inline pollRing() {
  if
  :: hasRingWork(me) || !cores[me].isSetWatched ->
     pollSet(me, isShared && servingCores != 0, servingCores > 1);
     atomic {
       if
       :: found -> found = false
       // After kQuietPolls, the ring takes over.
       :: !found -> cores[me].isSetWatched = true; enter()
       :: !found -> enter()
       fi
     }
  :: else
  fi
}

inline sleepInRing() {
  atomic {
    cores[me].isSetWatched = true;
    cores[me].isSharedSetWatched = cores[me].isSharedSetWatched || isWatcher
  }
  atomic { sleepUntil(hasRingWork(me) || (timed && due)); enter() }
}

inline disarmAll() {
  if
  :: atomic { armedIn == me -> disarm(me) }
#ifndef BUG_DISARM_WITHOUT_EDGE
     reportEdge()
#endif
  :: armedIn != me
  fi
}

// UringBackend::surrenderEvents(), by a thread that has seen core `c` stalled. The stall may have
// ended since.
proctype Rescuer(byte c) {
  WAKER_LOCALS;
  bool found;
end:
  do
  :: atomic {
       cores[c].stalled && (!cores[c].isSetWatched || hasRingWork(c)) && hasEdge(c) ->
       isRescuing = true
     }
     pollSet(c, true, true);
     atomic { found = false; isRescuing = false }
  od
}
