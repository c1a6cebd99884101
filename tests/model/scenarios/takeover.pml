// A thread keeps its core until another has ended, which may be behind it: unpublished, new,
// waiting or woken.

#define CORES 3
#define SLOTS 2
#define THREADS 2
#define RECORDS 2
#define TAKEOVER
#include "../weft.pml"

proctype Client() {
  PLACER_LOCALS;
  byte t;
  for (t : 0 .. 1) {
    create(t)
  }
  signal(1)
}

init {
  atomic {
    script(0, Yield, Compute);
    script(1, Block, Exit);
    start(bit(1) | bit(2))
  }
  atomic {
    settle();
    run Client()
  }
  finish()
}
