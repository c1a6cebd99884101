// The watch passes from the shared core to a core that is granted, and back if that core leaves.
// Meanwhile a plain thread wakes a thread, and the cores poll the set.

#define CORES 2
#define MESSAGES 0
#include "../io/io.pml"

init {
  atomic {
    startWaiting();
    start(0)
  }
  atomic {
    settle();
    cores[1].granted = true;
    if
    :: cores[1].willLeave = true
    :: skip
    fi;
    run Waker(OTHER)
  }
  finish(bit(OTHER))
}
