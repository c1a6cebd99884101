// How a worker that is away waits for a lock that is taken.
#pragma once

#include <functional>

#include "worker.h"

namespace weft::host {

// Lets workers give up their core while they wait for a mutex in the program's own code. Call
// before it has threads, and only if nothing that it holds meanwhile is a spin lock, a raw futex or
// the like: another worker that wanted that would keep the core from the first for good.
void allowNapsInProgram();

// Calls `tryLock` until it gives something other than EBUSY, and returns that. Returns EBUSY, with
// the worker at home, once the wait is better done there. `mutexCaller` is the code that asked for
// a mutex, or null for any other lock.
int awaitLock(Worker& worker, const void* mutexCaller, const std::function<int()>& tryLock);

}  // namespace weft::host
