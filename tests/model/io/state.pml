// The runtime's shared memory under the names that runtime/src gives it, and the kernel's objects.

#define NONE 255
#define bit(index) (1 << (index))

// Always zero. They put the property's name in the verifier's message.
hidden byte NothingLost;  // When nothing can move, all threads have ended and all cores sleep.
hidden byte OneWatcher;   // At most one core sleeps on the shared set, and one does if all sleep.
#define require(property, condition) assert(property || (condition))

// For loops within one step.
hidden byte each;

// ---- Threads ----

// The reader takes MESSAGES from one socket. The other thread ends in its first turn.
#define READER 0
#define OTHER 1
byte ended;

// The other thread is in the TimerQueue. Its deadline is the only one, and `due` says that it has
// come.
bool timers;
bool due;

// ---- Cores ----

#define kSharedCore 0

// The values of CoreIo::sleepState_.
mtype = { kAwake, kInterrupted, kOnFutex, kInBackend };

typedef Core {
  // The core source wants it to serve.
  bool granted;
  // The source is going to want it back, at any moment.
  bool willLeave;
  bool serving;
  // The threads in its slots, one bit each, and the kAsleep of its MaskAndCount.
  byte runnable;
  bool asleep;
  // It is in a turn that does not end by itself.
  bool stalled;

  mtype sleepState = kAwake;
  // The kernel has it queued on that futex.
  bool inFutexWait;

  // Its UringBackend. A watch is a request in the ring that completes once, when a set is readable.
  bool hasRing;
  bool isSetWatched;
  bool isSharedSetWatched;
  bool isSharedSetReadable;
  // A write to its eventfd that the ring has yet to take.
  bool ringInterrupted;
}
Core cores[CORES];
byte servingCores;
// A thread is in surrenderEvents().
bool isRescuing;

// ---- The reader's socket, and its IoState ----

// An epoll set is SHARED_SET, or the number of the core whose own it is.
#define SHARED_SET 100

byte unread;
// The set that the kernel has it in, and the one that has an edge for it.
byte listedIn = NONE;
byte edgeIn = NONE;

byte armedIn = NONE;
// With one reader, all that matters of `edges` is whether it differs from the value that the reader
// loaded in step I1, and whether it equals `drainedAt`.
bool edgesDiffer;
bool isDrained;
#define raiseEdges() edgesDiffer = isReading; isDrained = false
// The reader is in `waiters`.
bool waiters;

// What the reader keeps on its stack.
byte received;
// It is between steps I1 and I3.
bool isReading;

// ---- The EpollBackend ----

bool hasWatcher;
// The eventfd is readable.
bool interrupts;
// The timerfd is set for the deadline, and it has an edge in the set.
bool timerRuns;
bool timerEdge;
// EpollBackend::timerDue_ is the deadline, and not kNever.
bool timerDue;
// How many cores are inside a sleep on the set.
byte sleepers;

// The bits of a core's SharedEvents.
#define kInterruptToken 1
#define kTimerToken 2
#define kSocketToken 4

// ---- A kernel thread's registers ----

// Each is zeroed after its last use, so that states do not differ in dead values.
#define WAKER_LOCALS byte target; mtype before; bool wasAsleep

// For the code that core `me` runs.
#define isShared (me == kSharedCore)
#define mustLeave (!isShared && !cores[me].granted)

// Waits until `condition` holds, or the core is wanted back, as the start of the caller's step.
inline sleepUntil(condition) {
  if
  :: condition
  :: cores[me].willLeave -> cores[me].willLeave = false; cores[me].granted = false
  fi
}
