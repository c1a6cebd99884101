// read_ahead.cc, inbox.cc and uring_backend.cc: a core's ring reads ahead into an Inbox, the core
// stalls, and a rescuer stops the feed, even as the stall ends. This file is a model of its own.
//
// It takes two things from the kernel on trust: a request takes data only while its core is inside
// the kernel, and an entry that brings a cancellation carries that out first.

#define BYTES 2

// Always zero. They put the property's name in the verifier's message.
hidden byte InOrder;      // The reader gets each byte once, in the order of the stream.
hidden byte NothingLost;  // When nothing can move, the reader has had them all.
#define require(property, condition) assert(property || (condition))

// How many bytes have passed each point: into the socket, out of it, and to the reader. Those in
// between the last two are in a completion or in the inbox.
byte sent;
byte drawn;
byte received;
byte inCompletion;
byte inInbox;

// The IoState. `edgesDiffer` says that `edges` has changed since step I1, and `isDrained` that it
// equals `drainedAt`.
mtype = { OnCore, Nowhere, Elsewhere };
mtype armedIn = OnCore;
bool feed;
bool edgesDiffer;
bool isDrained;
bool waiters;
#define reportEdge() edgesDiffer = true; isDrained = false; waiters = false

// The set that it is armed in asks for its input, and has an edge for it.
bool wantsInput = true;
bool edge;
#define hasEdge (edge && sent != drawn)
#define control() wantsInput = !feed; edge = wantsInput

// The Inbox.
bool isFed;
bool isHeld;

// The ReadAhead and the UringBackend. A section under their mutex is one step.
bool isInKernel;
bool isStopped;
bool hasNews;

// The ring.
bool hasRequest;
bool isInterrupted;
#define hasRingWork (isInterrupted || (hasRequest && sent != drawn))

bool stalled;
bool isRescuing;

// UringBackend::stopFeed(), as part of the caller's step.
inline stopFeed() {
  feed = false;
  isStopped = true;
  isInterrupted = isInterrupted || isInKernel;
#ifndef BUG_FEED_ENDS_INSIDE_KERNEL
  isFed = isFed && isInKernel
#else
  isFed = false
#endif
}

// UringBackend::report(), which disarms the socket if `moves`.
inline report(moves) {
  atomic {
    if
    :: moves && armedIn == OnCore ->
       if
       :: feed -> stopFeed()
       :: else
       fi;
       armedIn = Nowhere; wantsInput = false; edge = false
    :: else
    fi
  }
  atomic { reportEdge() }
}

// UringBackend::enter(), after the step in which `isInKernel` is set.
#define beforeEntry() isInKernel = true; cancels = isStopped; isStopped = false
inline enter() {
  atomic {
    !sleeps || cancels || hasRingWork || (armedIn == OnCore && hasEdge);
    if
    :: cancels -> hasRequest = false
    :: !cancels && hasRequest -> inCompletion = sent - drawn; drawn = sent
    :: else
    fi;
    isInterrupted = false; sleeps = false
  }
  atomic {  // complete() and afterEntry()
    hasNews = hasNews || cancels || isStopped || (inCompletion != 0 && inInbox == 0);
    inInbox = inInbox + inCompletion;
    inCompletion = 0;
    isFed = isFed && !cancels && !isStopped;
    isHeld = isHeld && !cancels;
    isInKernel = false; cancels = false
  }
}

proctype KernelThread() {
  bool cancels; bool sleeps;
  bool hasStalled;
  do
  // UringBackend::readAhead()
  :: atomic {
       armedIn == OnCore && !isHeld && inInbox == 0 && received < BYTES && waiters ->
       isHeld = true; isFed = true; feed = true; hasRequest = true;
       control();
       beforeEntry()
     }
     enter()
  :: atomic { hasRingWork || isStopped -> beforeEntry() }
     enter()
  :: atomic { !hasNews && !(armedIn == OnCore && hasEdge) -> sleeps = true; beforeEntry() }
     enter()
  :: atomic { hasNews -> hasNews = false }
     report(false)
  :: atomic { armedIn == OnCore && hasEdge -> edge = false }
     report(false)
  // A stall lasts for good, or ends during a rescue.
  :: atomic { !hasStalled -> hasStalled = true; stalled = true }
     if
     :: skip; false
     :: skip; atomic { isRescuing -> stalled = false }
     fi
  od
}

// UringBackend::surrenderEvents()
proctype Rescuer() {
  do
  :: atomic {
       stalled && ((feed && hasRingWork) || hasNews || (armedIn == OnCore && hasEdge)) ->
       isRescuing = true
     }
     atomic {  // stopOneFeed()
       if
       :: hasRingWork && feed && !isInKernel -> stopFeed(); control()
       :: else
       fi
     }
     if
     :: atomic { hasNews -> hasNews = false }
        report(true)
     :: !hasNews
     fi;
     if
     :: atomic { armedIn == OnCore && hasEdge -> edge = false }
        report(true)
     :: !(armedIn == OnCore && hasEdge)
     fi;
     isRescuing = false
  od
}

proctype Reader() {
  bool skipsCall;
  do
  :: received == BYTES -> break
  :: atomic { received < BYTES -> edgesDiffer = false; skipsCall = isDrained }  // I1
     if  // I2, which is Inbox::take()
     :: atomic {
          !skipsCall && inInbox != 0 ->
          require(InOrder, received + inInbox + inCompletion == drawn);
          received++; inInbox--;
          isDrained = inInbox == 0 && isFed && !edgesDiffer
        }
     :: atomic {
          !skipsCall && inInbox == 0 && !isFed && sent != drawn ->
          require(InOrder, received == drawn);
          received++; drawn++;
          isDrained = sent == drawn && !edgesDiffer
        }
     :: skipsCall || (inInbox == 0 && (isFed || sent == drawn)) ->
        atomic {  // I3
          if
          :: armedIn == Nowhere -> armedIn = Elsewhere; control()
          :: else
          fi
        }
        waiters = !edgesDiffer;
        !waiters
     fi
  od
}

// The peer, and the core that the socket moves to.
proctype Others() {
  do
  :: atomic { sent < BYTES -> sent++; edge = edge || wantsInput }
  :: atomic { armedIn == Elsewhere && hasEdge -> edge = false; reportEdge() }
  od
}

init {
  atomic {
    run KernelThread();
    run Rescuer();
    run Reader();
    run Others()
  }
  atomic { timeout -> require(NothingLost, received == BYTES) }
}
