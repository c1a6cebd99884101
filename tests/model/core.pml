// dispatcher.cc, core.cc and core_manager.cc: the kernel thread of one core.
//
// The clock decides when the real core takes a tick or does maintenance. Here it may do so between any
// two turns. A loop that polls in vain is a wait for what it polls, so that lost work shows as a
// state in which nothing can move.

#define isShared (me == kSharedCore)
#define mustLeave (!isShared && !cores[me].granted)

#define hasRoomIfListed(c) ((listed & bit(c)) && hasRoom(c))
#define canPlace \
  (listed == 0 -> hasRoom(kSharedCore) : (hasRoomIfListed(1) || hasRoomIfListed(CORES - 1)))
#define canServeBacklog \
  (backlogHolds && (hasRoom(me) -> canPlace : hasYielded(me, cores[me].turn)))

#ifdef TAKEOVER
// Cores 1 and 2 rescue each other.
#define other (3 - me)
#define looksStalled \
  (!isShared && !anyRunnable(me) && cores[other].activity % 2 == 1 && maskOf(other) == kAllSlots)
#define canRescue (looksStalled && isPublished(other, 1 - cores[other].turn))
// Attempts that may find only a claim. They change nothing, so their number is bounded.
byte earlyRescues = 1;
#else
#define canRescue false
#endif

// What the core is sure to get round to. Parking and refresh() are not among it, so that neither
// can make up for a wake-up or a creation that the scan has missed.
#define hasWork \
  (anyRunnable(me) || mustLeave || cores[me].timed || timers || canServeBacklog || canRescue)

#define toOwnStack cores[me].stack = NONE

inline serve() {
  do
  // findRunnable(), starting anywhere.
  :: atomic {
       if
       :: isRunnable(me, 0) -> slot = 0
       :: SLOTS > 1 && isRunnable(me, SLOTS - 1) -> slot = SLOTS - 1
       fi;
       cores[me].known = cores[me].known | bit(slot)
     }
     settleHandoff(me, slot);
     if
     :: holdsThread -> takeTurn(slot)
     :: else -> slot = 0
     fi

  // tick()
  :: atomic { cores[me].known != maskOf(me) -> cores[me].known = maskOf(me) }
  :: atomic { cores[me].timed & bit(0) -> expire(me, 0) }
  :: atomic { cores[me].timed & bit(1) -> expire(me, SLOTS - 1) }

  // Core::maintain()
  :: atomic { mustLeave -> toOwnStack; break }
  :: atomic {
       if
       // review() and isCrowded() park any of the waiting threads.
       :: cores[me].waiting & bit(0) -> slots = bit(0)
       :: cores[me].waiting & bit(1) -> slots = bit(1)
       // The shared core's review() sends threads to the dedicated cores.
       :: isShared && servingCores && listed && (word[mailbox(me, 0)] & kLive) -> slots = bit(0)
       :: isShared && servingCores && listed && (word[mailbox(me, SLOTS - 1)] & kLive) ->
          slots = bit(SLOTS - 1)
       :: isShared && !anyRunnable(me) -> slots = cores[me].waiting; sleepy = true
       fi;
       toOwnStack
     }
     moveOut();
     if
     :: sleepy -> sleepy = false; sleep()
     :: else
     fi
  :: atomic { canServeBacklog -> toOwnStack; rotating = !hasRoom(me) }
     serveBacklog()
#ifdef DEADLINES
  :: atomic { timers != 0 -> toOwnStack }
     wakeDueThread()
#endif
#ifdef TAKEOVER
  :: atomic {
       if
       :: canRescue
       :: looksStalled && !canRescue && earlyRescues > 0 -> earlyRescues--
       fi;
       toOwnStack;
       seenActivity = cores[other].activity
     }
     takeOverFrom(other)
#endif

  // poll()
  :: !isShared && !hasWork -> hasWork
  od
}

// A core that is open at the start is already serving.
proctype KernelThread(byte me) {
  PLACER_LOCALS;
  byte slot; byte slots; bool holdsThread;
  byte record; byte self;
  byte evicted; short evictedOn; bool evictedTimed;
  bool rotating; bool sleepy; bool untilDeadline; byte seenActivity;

  do
  :: if
     :: cores[me].state & kClosed ->
        cores[me].granted;
        cores[me].state = cores[me].state & ~kClosed;
        listed = listed | bit(me);
        servingCores++;
        interrupted = true
     :: else
     fi;
     serve();
     listed = listed & ~bit(me);
     servingCores--;
     interrupted = true;
     close()
  od
}
