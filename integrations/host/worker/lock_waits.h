// How a worker that is on a core waits for a lock that is taken.
#pragma once

#include <pthread.h>

#include <functional>

#include "host/worker/worker.h"

namespace weft::host {

// A mutex that a worker asks for, and the code that asked. Both are null for any other lock.
struct MutexRequest {
  const pthread_mutex_t* mutex = nullptr;
  const void* caller = nullptr;
};

// Calls `tryLock` until it gives something other than EBUSY, and returns that. Returns EBUSY, with
// the worker back on its own kernel thread, once the wait is better done there.
int awaitLock(Worker& worker, const MutexRequest& request, const std::function<int()>& tryLock);

}  // namespace weft::host
