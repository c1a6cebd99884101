// transfer_batch.cc and UringBackend::transfer(): steps B1 to B3 of two threads, against a poll of
// their core and a rescuer. Either thread may be moved to another core while it yields. This file
// is a model of its own.

#define THREADS 2
#define bit(index) (1 << (index))

// Always zero. They put the property's name in the verifier's message.
hidden byte CalledOnce;   // Each call is made exactly once, before its transfer() returns.
hidden byte NothingLost;  // When nothing can move, every transfer() has returned.
#define require(property, condition) assert(property || (condition))

// The TransferBatch, with one bit for each thread's entry.
bool locked;
byte entries;
byte done;

byte calls[THREADS];
byte returned;

inline finishEntry(e) {
  if
  :: atomic { taken & bit(e) -> require(CalledOnce, !(returned & bit(e))); calls[e]++ }
     done = done | bit(e)
  :: !(taken & bit(e))
  fi
}

// TransferBatch::flush(), and rescue() if that gets the mutex.
inline flush() {
  atomic { !locked -> locked = true; taken = entries; entries = 0 }
#ifdef BUG_CALLS_MADE_UNLOCKED
  locked = false;
#endif
  finishEntry(0);
  finishEntry(1);
#ifndef BUG_CALLS_MADE_UNLOCKED
  locked = false;
#endif
  taken = 0
}

proctype Thread(byte t) {
  byte taken;
  if
  :: locked -> calls[t]++
  :: atomic { !locked -> entries = entries | bit(t) }  // B1
     if
     :: done & bit(t)                                  // B2
     :: !(done & bit(t)) ->                            // B3
        if
        :: flush()
        // It has been moved, and calls withdraw().
        :: atomic { !locked && (done & bit(t)) }
        :: atomic { !locked && !(done & bit(t)) -> entries = entries & ~bit(t) }
           calls[t]++
        fi
     fi
  fi;
  atomic { require(CalledOnce, calls[t] == 1); returned = returned | bit(t) }
}

proctype Flusher() {
  byte taken;
  flush()
}

init {
  atomic {
    run Thread(0);
    run Thread(1);
    run Flusher();
    run Flusher()
  }
  atomic { timeout -> require(NothingLost, returned == bit(THREADS) - 1 && entries == 0) }
}
