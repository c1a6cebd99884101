// One of two dedicated cores is released while threads are created, yield, wait and are woken.

#define CORES 3
#define SLOTS 2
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
  cores[1].granted = false
}

init {
  atomic {
    script(0, Block, Exit);
    script(1, Yield, Exit);
    start(bit(1) | bit(2))
  }
  atomic {
    settle();
    run Client();
    run Arbiter()
  }
  finish()
}
