// A core stalls with the socket in its own set. A rescuer takes its events, even as the stall ends.

#define CORES 2
#define MESSAGES 2
#define RINGS
#define STALL
#include "../io/io.pml"

init {
  atomic {
    cores[1].runnable = bit(READER);
    start(bit(1))
  }
  atomic {
    settle();
    run Rescuer(1);
    run Waker(OTHER);
    run Peer()
  }
  finish(bit(READER) | bit(OTHER))
}
