// slot_table.h and dispatch_lock.h: what the holder of a core's lock does to its slots.

#define polled(c) ((cores[c].known | (cores[c].known + 1)) & kAllSlots)
#define isRunnable(c, s) ((polled(c) & bit(s)) && word[mailbox(c, s)] != cores[c].suspendedOn[s])
#define anyRunnable(c) (isRunnable(c, 0) || isRunnable(c, SLOTS - 1))
#define isPublished(c, s) ((word[mailbox(c, s)] & (kLive | kHandoff)) != 0)
#define hasYielded(c, s) (cores[c].suspendedOn[s] == kRunnable)

// Without a thief the lock is never contended, so it is left out.
inline lock(c) {
#ifdef TAKEOVER
  cores[c].activity++;                                               // O1
  atomic { !cores[c].seized -> holders[c]++; require(OneHolder, holders[c] == 1) }  // O2
#else
  skip
#endif
}

inline unlock(c) {
#ifdef TAKEOVER
  atomic { holders[c]--; cores[c].activity++ }
#else
  skip
#endif
}

inline endWait(c, s) {
  cores[c].waiting = cores[c].waiting & ~bit(s);
  cores[c].timed = cores[c].timed & ~bit(s)
}

inline makeBare(c, s) {
  mailbox(c, s) = bareMailbox(c, s);
  cores[c].isBare = cores[c].isBare | bit(s);
  cores[c].suspendedOn[s] = kBare
}

inline free(c, s) {
  atomic {
    require(OnePlace, maskOf(c) & bit(s));
    cores[c].state = cores[c].state & ~bit(s);
#ifndef BUG_EXIT_LOWERS_SCAN
    cores[c].known = maskOf(c)
#else
    cores[c].known = cores[c].known & (bit(s) - 1)
#endif
  }
}

// ThreadPool::give() of the record `box`, as part of the caller's step.
inline give() {
  requireStackUnused(box);
  require(OnePlace, places[box] == 0 && !(word[box] & kLive) && !(spare & bit(box)));
  spare = spare | bit(box);
  box = 0
}

// Evictor::settleHandoff() by core `me`, which goes to its own stack for it. Sets `holdsThread`.
inline settleHandoff(c, s) {
  if
  :: atomic { !(word[mailbox(c, s)] & kHandoff) -> holdsThread = true }
  :: atomic {
       word[mailbox(c, s)] & kHandoff ->
#ifndef BUG_HANDOFF_ON_A_USER_STACK
       cores[me].stack = NONE;
#endif
       box = mailbox(c, s);
       moving = payload[box];
       payload[box] = 0
     }
     word[box] = cores[c].suspendedOn[s];
     if
     :: moving == NONE -> free(c, s); moving = 0; box = 0
     :: atomic {
          moving != NONE ->
          mailbox(c, s) = moving;
          cores[c].isBare = cores[c].isBare | bit(s);
          cores[c].suspendedOn[s] = kRunnable;
          holdsThread = true;
          moving = 0
        }
        if
        :: atomic { box < RECORDS -> give() }
        :: box >= RECORDS -> box = 0
        fi
     fi
  fi
}

// Sets `evicted`, `evictedOn` and `evictedTimed`.
inline evict(c, s) {
  atomic {
    evicted = mailbox(c, s);
    evictedOn = (cores[c].waiting & bit(s) -> cores[c].suspendedOn[s] : kRunnable);
    evictedTimed = (cores[c].timed & bit(s)) != 0;
    requireStackUnused(evicted);
    leavePlace(evicted);
    endWait(c, s);
    makeBare(c, s)
  }
  free(c, s)
}

// Makes the thread in a timed slot runnable, as part of the caller's step.
inline expire(c, s) {
  threads[payload[mailbox(c, s)]].due = true;
  endWait(c, s);
  cores[c].suspendedOn[s] = kRunnable
}
