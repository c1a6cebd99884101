// The watcher sleeps until a parked thread's deadline, while the shared core polls the same set.

#define CORES 2
#define MESSAGES 0
#define DEADLINE
#include "../io/io.pml"

init {
  atomic {
    startWaiting();
    timers = true;
    start(bit(1));
    run Clock()
  }
  finish(bit(OTHER))
}
