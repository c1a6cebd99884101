// Two serving cores take turns as the watcher, and poll. Data arrives at any step of a read.

#define CORES 3
#define MESSAGES 2
#include "../io/io.pml"

init {
  atomic {
    start(bit(1) | bit(2))
  }
  atomic {
    settle();
    run Waker(READER);
    run Peer()
  }
  finish(bit(READER))
}
