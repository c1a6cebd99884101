// The model of sleeping cores and I/O wake-ups. A scenario defines CORES (with the shared core,
// number 0) and MESSAGES, includes this, and starts its plain threads. With RINGS, each core makes
// an UringBackend when it first arms a descriptor. DEADLINE and STALL add those mechanisms.
//
// The other model checks slots and parking. Here a placement is one step, and a thread that waits
// is parked at once.

#include "state.pml"
#include "wake_ups.pml"
#include "epoll_backend.pml"
#include "uring_backend.pml"
#include "reader.pml"
#include "core.pml"

// Sends to the reader's socket.
proctype Peer() {
  byte sent;
  do
  :: atomic { sent < MESSAGES -> sent++; unread++; edgeIn = listedIn }
  :: sent == MESSAGES -> break
  od
}

// A plain thread that wakes the parked thread `t`.
proctype Waker(byte t) {
  WAKER_LOCALS;
  place(t)
}

// Puts the socket in the shared set, with the reader waiting for it.
inline startWaiting() {
  armedIn = SHARED_SET;
  listedIn = SHARED_SET;
  waiters = true
}

// Starts the runtime with the granted cores in the mask `held` already serving.
inline start(held) {
  for (each : 0 .. CORES - 1) {
    if
    :: (held) & bit(each) -> cores[each].granted = true; cores[each].serving = true; servingCores++
    :: else
    fi;
    run KernelThread(each)
  }
}

// Waits until every core sleeps.
inline settle() {
  timeout
}

// Waits until nothing can move, and checks that the threads in the mask `expected` have ended.
inline finish(expected) {
  atomic {
    timeout ->
    require(NothingLost, ended == (expected));
    for (each : 0 .. CORES - 1) {
      require(NothingLost, cores[each].asleep == (each == kSharedCore || cores[each].granted))
    }
    require(OneWatcher, hasWatcher)
  }
}
