// Tells the kernel thread that runs Redis's commands from the others. Under Weft it is that of
// whichever core the worker is on, which nothing outside the process reports.
#pragma once

#include <sys/types.h>

#include "testbed/redis.h"

namespace weft::bench::batching {

// Has an idle `redis` run a script that only counts, and returns the thread whose CPU time grew
// most.
pid_t findWorkerThread(const testbed::Redis& redis);

}  // namespace weft::bench::batching
