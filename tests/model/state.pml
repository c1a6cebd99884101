// The runtime's shared memory, under the names that runtime/src gives it.
//
// A scenario defines CORES (with the shared core, number 0), SLOTS (1 or 2), THREADS and RECORDS.
// DEADLINES and TAKEOVER add those mechanisms, which would otherwise only lengthen the search.

#define NONE 255
#define bit(index) (1 << (index))

// ---- thread_record.h ----

#define kLive 1
#define kParked 2
#define kWoken 4
#define kJoined 8
#define kBare 16
#define kHandoff 32
#define kOneSignal 64
#define kSignals 192
#define kRunnable (-1)
#define generationOf(w) ((w) >> 8)
#define vacantWord(w) ((generationOf(w) + 1) << 8)

// Mailboxes: first those of the records, then a bare one for each slot.
#define MAILBOXES (RECORDS + CORES * SLOTS)
#define bareMailbox(c, s) (RECORDS + (c) * SLOTS + (s))

short word[MAILBOXES];
// The union of `entry` (here the number of a thread) and `handoff` (a record, or NONE).
byte payload[MAILBOXES];
bool timerArmed[RECORDS];

// ---- mask_and_count.h, slot_table.h, dispatch_lock.h, dispatcher.h ----

#define kSharedCore 0
#define kAllSlots (bit(SLOTS) - 1)
#define kAsleep 64
#define kClosed 128

typedef Core {
  // The MaskAndCount. Its count follows from its mask.
  byte state = kClosed;
  byte occupants[SLOTS];
  // SlotTable::isBare_, one bit for each slot. While a thread has the slot, nobody reads the real
  // one and it may have either value. Here it is set then, which is the value that could do harm.
  byte isBare;

  // Under the DispatchLock.
  byte known;
  byte waiting;
  byte timed;
  short suspendedOn[SLOTS];
  // Dispatcher::slot_, the slot whose turn it is or last was.
  byte turn;

  byte activity;
  bool seized;

  // The core source wants it to serve.
  bool granted;
  // The record whose stack the kernel thread is on; NONE for its own.
  byte stack = NONE;
}
Core cores[CORES];

#define maskOf(c) (cores[c].state & kAllSlots)
#define hasRoom(c) (!(cores[c].state & kClosed) && maskOf(c) != kAllSlots)
#define mailbox(c, s) cores[c].occupants[s]

// ---- placer.h and its members ----

// The policy's CoreList, one bit for each core.
byte listed;
byte servingCores;
// The Poller's eventfd is readable.
bool interrupted;
// The ThreadPool and the TimerQueue, one bit for each record.
byte spare = bit(RECORDS) - 1;
byte timers;

chan backlog = [THREADS] of { byte };
bool backlogLocked;
// Backlog::classes_, which is read without the mutex.
bool backlogHolds;

// ---- User threads ----

// What a thread does, one after another. Wait and TimedWait are on the one WaitQueue, which holds
// one thread at a time. Compute keeps the core until every other thread is over.
mtype = { Exit, Yield, Block, Wait, TimedWait, Compute };
mtype = { Unborn, Refused, Alive, Ended };
// How far it is in WaitQueue::wait().
mtype = { Outside, Queued, TimedOut, TakenOff };

#define STEPS 3
// Constant once the scenario has started.
hidden byte scripts[THREADS * STEPS];

typedef UserThread {
  mtype life = Unborn;
  // Its ThreadId.
  byte record = NONE;
  byte generation;

  // What it keeps on its stack.
  byte step;
  mtype stage = Outside;
  short seen = kRunnable;
  byte seenSignals;
  byte wokenAtEnqueue;
  // The deadline of its wait has come.
  bool due;
}
UserThread threads[THREADS];

#define action(t) scripts[(t) * STEPS + threads[t].step]
#define hasDeadline(t) (action(t) == TimedWait && threads[t].stage == Queued)
#define isOver(t) (threads[t].life == Ended || threads[t].life == Refused)

// The record in the WaitQueue.
byte queued = NONE;

// Thread::joiners, for the one plain thread that joins.
bool joinersLocked;
bool joinerQueued;

// ---- A kernel thread's registers ----

// Each is zeroed after its last use, so that states do not differ in dead values.
#define PLACER_LOCALS \
  byte moving; byte box; short loaded; \
  byte claimed; byte claimedSlot; bool wasAsleep; byte candidates; bool anyOpen
