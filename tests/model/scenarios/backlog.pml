// Cores of one slot. A parked thread is woken when another has taken that slot, and the dedicated
// core may leave at any point, so that the shared core has to notice the backlog.

#define CORES 2
#define SLOTS 1
#define THREADS 2
#define RECORDS 2
#include "../weft.pml"

proctype Client() {
  PLACER_LOCALS;
  byte t;
  for (t : 0 .. 1) {
    create(t)
  }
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
    script(0, Block, Exit);
    script(1, Yield, Exit);
    start(bit(1))
  }
  atomic {
    settle();
    run Client();
    run Arbiter()
  }
  finish()
}
