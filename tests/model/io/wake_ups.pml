// core_io.cc, placer.cc and io_state.h: how any thread wakes a core, and a thread on it.

// The first half of CoreIo::interrupt() of the core `target`, as part of the caller's step.
inline beginInterrupt() {
  before = cores[target].sleepState;
#ifdef BUG_INTERRUPT_NOT_KEPT
  cores[target].sleepState = (before == kAwake -> kAwake : kInterrupted);
#else
  cores[target].sleepState = kInterrupted;
#endif
  before = (before == kOnFutex || before == kInBackend -> before : 0)
}

// The second half, which is a system call if the core was asleep.
inline endInterrupt() {
  if
  :: atomic { before == kOnFutex -> cores[target].inFutexWait = false; before = 0 }
  :: atomic {
       before == kInBackend ->
       if
       :: cores[target].hasRing -> cores[target].ringInterrupted = true
       :: else -> interrupts = true
       fi;
       before = 0
     }
  :: before == 0
  fi
}

// CoreTable::interruptSleepers()
inline interruptSleepers() {
  do
  :: atomic {
       nextCore < CORES ->
       target = nextCore;
       nextCore++;
       if
       :: target == kSharedCore || cores[target].serving -> beginInterrupt()
       :: else
       fi
     }
     endInterrupt()
  :: nextCore == CORES -> nextCore = 0; target = 0; break
  od
}

// Placer::place() of thread `t`.
inline place(t) {
  atomic {
    if
    :: servingCores == 0 -> target = kSharedCore
    :: cores[1].serving -> target = 1
    :: CORES > 2 && cores[CORES - 1].serving -> target = CORES - 1
    fi;
    cores[target].runnable = cores[target].runnable | bit(t);
    wasAsleep = cores[target].asleep;
    cores[target].asleep = false;
    target = (wasAsleep -> target : 0)
  }
  if
  :: atomic { wasAsleep -> wasAsleep = false; beginInterrupt() }
     endInterrupt();
     target = 0
  :: !wasAsleep
  fi
}

// IoState::reportEdge()
inline reportEdge() {
  if
  :: atomic { waiters -> waiters = false; raiseEdges() }
     place(READER)
  :: atomic { !waiters -> raiseEdges() }
  fi
}

// What epoll_wait() finds for the socket: the kernel drops an edge if the data has been read since.
#define hasEdge(set) (edgeIn == (set) && unread != 0)
