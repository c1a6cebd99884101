// A dedicated core arrives, leaves and comes back, taking a thread from the shared core and
// returning it.

#define CORES 2
#define SLOTS 2
#define THREADS 1
#define RECORDS 2
#include "../weft.pml"

proctype Client() {
  PLACER_LOCALS;
  create(0);
  signal(0)
}

proctype Arbiter() {
  cores[1].granted = true;
  cores[1].granted = false;
  cores[1].granted = true
}

init {
  atomic {
    script(0, Block, Exit);
    start(0)
  }
  atomic {
    settle();
    run Client();
    run Arbiter()
  }
  finish()
}
