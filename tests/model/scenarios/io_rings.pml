// Cores sleep in their rings. The socket moves from the shared core to one that is granted, or from
// a core that leaves to the shared one.

#define CORES 2
#define MESSAGES 1
#define RINGS
#include "../io/io.pml"

init {
  // A core that slept in the shared set before it had a ring may have left the timer running.
  if
  :: timerEdge = true
  :: skip
  fi;
  if
  :: atomic { cores[kSharedCore].runnable = bit(READER); start(0) }
     atomic { settle(); cores[1].granted = true; run Peer() }
  :: atomic { cores[1].runnable = bit(READER); start(bit(1)) }
     atomic { settle(); cores[1].willLeave = true; run Peer() }
  fi;
  finish(bit(READER))
}
