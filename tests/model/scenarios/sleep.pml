// With no dedicated core, the shared one falls asleep and is woken by two claimants at once.

#define CORES 2
#define SLOTS 2
#define THREADS 2
#define RECORDS 2
#include "../weft.pml"

proctype Client(byte t) {
  PLACER_LOCALS;
  create(t);
  if
  :: t == 0 -> signal(t)
  :: else
  fi
}

init {
  atomic {
    script(0, Block, Exit);
    script(1, Exit, Exit);
    start(0)
  }
  atomic {
    settle();
    run Client(0);
    run Client(1)
  }
  finish()
}
