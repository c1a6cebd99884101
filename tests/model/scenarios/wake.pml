// A thread is signalled before its first run, while resident, while being parked or after it. Its
// placement competes with a creation for the slots of two dedicated cores.

#define CORES 3
#define SLOTS 2
#define THREADS 2
#define RECORDS 2
#include "../weft.pml"

proctype Creator(byte t) {
  PLACER_LOCALS;
  create(t)
}

proctype Signaller() {
  PLACER_LOCALS;
  signal(0)
}

init {
  atomic {
    script(0, Block, Exit);
    script(1, Exit, Exit);
    start(bit(1) | bit(2))
  }
  atomic {
    settle();
    run Creator(0);
    run Creator(1);
    run Signaller()
  }
  finish()
}
