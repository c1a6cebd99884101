// descriptor.cc and io_waits.cc: one turn of the thread that reads the socket, on core `me`.

// CoreIo::backendForArming(), and IoBackend::arm(), which reports an edge if there is data.
inline arm() {
  atomic {
#ifdef RINGS
    set = (isShared && servingCores != 0 -> SHARED_SET : me);
    cores[me].hasRing = cores[me].hasRing || set == me
#else
    set = SHARED_SET
#endif
  }
  atomic { listedIn = set; edgeIn = set; armedIn = set; set = 0 }
}

#define endAttempt() isReading = false; edgesDiffer = false

inline read() {
  do
  :: atomic { received == MESSAGES -> ended = ended | bit(READER); isDrained = false; break }
  :: atomic { received < MESSAGES -> isReading = true; skipsCall = isDrained }             // I1
     if                                                                                    // I2
     :: atomic {
          unread != 0 && !skipsCall ->
          received = received + unread;
          unread = 0;
          isDrained = !edgesDiffer;
          endAttempt()
        }
     :: atomic { unread == 0 || skipsCall -> skipsCall = false }
#ifdef BUG_EDGES_LOADED_AFTER_CALL
        edgesDiffer = false;
#endif
        if                                                                                 // I3
        :: armedIn == NONE -> arm()
        :: else
        fi;
        if
        :: atomic { edgesDiffer -> endAttempt() }
        :: atomic { !edgesDiffer -> endAttempt(); waiters = true; break }
        fi
     fi
  od
}
