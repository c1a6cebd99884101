// Three threads go through the two slots and two stacks of one core, so that slots and records are
// reused and a creation can fail. A signal or a join comes at any time, even too late.

#define CORES 2
#define SLOTS 2
#define THREADS 3
#define RECORDS 2
#include "../weft.pml"

proctype Creator() {
  PLACER_LOCALS;
  byte t;
  for (t : 0 .. 2) {
    create(t)
  }
  signal(1)
}

proctype Latecomer() {
  PLACER_LOCALS;
  if
  :: signal(0)
  :: join(0)
  :: join(1)
  fi
}

init {
  atomic {
    script(0, Exit, Exit);
    script(1, Block, Exit);
    script(2, Exit, Exit);
    start(bit(1))
  }
  atomic {
    settle();
    run Creator();
    run Latecomer()
  }
  finish()
}
