// A deadline races with a notification, a stray signal and the release of the last dedicated core.
// The wait that follows has no deadline, and nothing left over from the first may end it.

#define CORES 2
#define SLOTS 2
#define THREADS 1
#define RECORDS 2
#define DEADLINES
#include "../weft.pml"

// Notifies both waits, or only the second.
proctype Notifier() {
  PLACER_LOCALS;
  byte wait;
  create(0);
  select (wait : 0 .. 1);
  do
  :: wait < 2 -> notify(0, wait); wait++
  :: else -> break
  od
}

proctype Signaller() {
  PLACER_LOCALS;
  signal(0)
}

proctype Arbiter() {
  if
  :: cores[1].granted = false
  :: skip
  fi
}

init {
  atomic {
    script(0, TimedWait, Wait);
    start(bit(1))
  }
  atomic {
    settle();
    run Notifier();
    run Signaller();
    run Arbiter()
  }
  finish()
}
