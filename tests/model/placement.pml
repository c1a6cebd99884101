// placer.cc and backlog.h: claiming a slot, then publishing to it.

#define lowestBit(mask) ((mask) & 1 -> 0 : ((mask) & 2 -> 1 : 2))

// SlotTable::claim(), as part of the caller's step. Sets `claimed` to the core, or to NONE.
inline tryClaim(core) {
  if
  :: hasRoom(core) ->
     claimed = core;
     claimedSlot = lowestBit(~maskOf(core));
     wasAsleep = (cores[core].state & kAsleep) != 0;
     cores[core].state = (cores[core].state & ~kAsleep) | bit(claimedSlot)
  :: else -> claimed = NONE
  fi
}

// Placer::claim(). The loads that chooseCore() compares are only hints, so any listed core may
// be chosen.
inline claim() {
  atomic {
    if
    :: listed == 0 -> box = kSharedCore
    :: listed & bit(1) -> box = 1
    :: listed & bit(2) -> box = 2
    fi
  }
  atomic { tryClaim(box); box = 0 }
  if
  :: claimed != NONE
  :: atomic { claimed == NONE -> candidates = listed }  // claimAnywhere()
     do
     :: atomic {
          claimed == NONE && candidates != 0 ->
          box = lowestBit(candidates);
          candidates = candidates & ~bit(box);
          anyOpen = anyOpen || !(cores[box].state & kClosed);
          tryClaim(box);
          box = 0
        }
     :: atomic { claimed == NONE && candidates == 0 && !anyOpen -> tryClaim(kSharedCore); break }
     :: atomic {
          claimed != NONE || (candidates == 0 && anyOpen) ->
          candidates = 0; anyOpen = false;
          break
        }
     od
  fi
}

inline endClaim() {
  if
  :: atomic { wasAsleep -> interrupted = true; wasAsleep = false; claimed = 0; claimedSlot = 0 }
  :: !wasAsleep -> claimed = 0; claimedSlot = 0
  fi
}

// Placer::handOff() of `moving`, which is NONE to give the claim up.
inline handOff() {
  box = (cores[claimed].isBare & bit(claimedSlot) -> bareMailbox(claimed, claimedSlot)
                                                  : mailbox(claimed, claimedSlot));
  atomic { payload[box] = moving; loaded = (box < RECORDS -> word[box] : kBare) }
  atomic {
    word[box] = loaded | kHandoff;
    if
    :: moving != NONE -> enterPlace(moving)
    :: else
    fi;
    moving = 0; box = 0; loaded = 0
  }
  endClaim()
}

// Starts thread `t` in record `r`, whose word was `loaded`. The id counts as known from here on,
// since the thread may pass it on before create() returns.
inline fill(r, t) {
  payload[r] = t;
  word[r] = loaded | kLive;
  threads[t].life = Alive;
  threads[t].record = r;
  threads[t].generation = generationOf(loaded);
  loaded = 0
}

inline create(t) {
  if
  :: atomic { backlogHolds -> claimed = NONE }
  :: !backlogHolds -> claim()
  fi;
  if
  :: atomic { claimed == NONE -> threads[t].life = Refused; claimed = 0 }
  :: atomic { claimed != NONE -> box = mailbox(claimed, claimedSlot) }
     loaded = word[box];
     if
     :: atomic { !(loaded & kBare) -> fill(box, t); enterPlace(box); box = 0 }
        endClaim()
     :: loaded & kBare ->
        if
        :: atomic { spare == 0 -> threads[t].life = Refused; moving = NONE; loaded = 0 }
        :: atomic { spare != 0 -> moving = lowestBit(spare); spare = spare & ~bit(moving) }
           loaded = word[moving];
           atomic { fill(moving, t) }
        fi;
        handOff()
     fi
  fi
}

// Placer::place() of `moving`. It also stands for placeUnparked(), which first tries one listed
// core, as claim() does.
inline place(preferred) {
  if
  :: preferred != NONE && (listed & bit(preferred % CORES)) ->
     atomic { tryClaim(preferred % CORES) }
  :: else -> claimed = NONE
  fi;
  if
  :: claimed == NONE && !backlogHolds -> claim()
  :: else
  fi;
  if
  :: claimed != NONE -> handOff()
  :: atomic {
       claimed == NONE && !backlogLocked ->
       enterPlace(moving);
       backlog!moving;
       backlogHolds = true;
       moving = 0; claimed = 0
     }
#ifndef BUG_BACKLOG_WITHOUT_INTERRUPT
     if
     :: cores[kSharedCore].state & kAsleep ->
        if
        :: servingCores == 0 -> interrupted = true
        :: else
        fi
     :: else
     fi
#endif
  fi
}

inline drainBacklog() {
  atomic { !backlogLocked -> backlogLocked = true }
  do
  :: atomic { len(backlog) == 0 -> backlogHolds = false; backlogLocked = false; break }
  :: len(backlog) != 0 ->
     claim();
     if
     :: atomic { claimed == NONE -> backlogLocked = false; claimed = 0; break }
     :: atomic { claimed != NONE -> backlog?moving; leavePlace(moving) }
        handOff()
     fi
  od
}
