// How a worker that is on a core waits for a lock that is taken.
#pragma once

#include <functional>

#include "host/worker/worker.h"

namespace weft::host {

// Calls `tryLock` until it gives something other than EBUSY, and returns that. Returns EBUSY, with
// the worker back on its own kernel thread, once the wait is better done there. `mutexCaller` is
// the code that asked for a mutex, or null for any other lock.
int awaitLock(Worker& worker, const void* mutexCaller, const std::function<int()>& tryLock);

}  // namespace weft::host
