// Keeps other threads on their own kernel threads for the length of a call. A thread that is in the
// server's code on a core is interrupted, as the call's own signal would interrupt it.
#pragma once

#include <pthread.h>

#include "host/worker/worker.h"

namespace weft::host {

// Returns once `thread` is there, if it is a Worker.
void holdThread(pthread_t thread, Departure cause);
void releaseThread(pthread_t thread);

// Returns once all are there, the caller included. If it returns true, the caller has to call
// Workers::openGate() afterwards.
bool holdAllThreads();

// Brings all back for a moment, so that the kernel deals with the signals that it has queued only
// because their threads were on cores.
void settleSignals();

}  // namespace weft::host
