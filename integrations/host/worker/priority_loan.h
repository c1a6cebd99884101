// Lets the holder of a lock run at the priority of the thread that waits for it.
//
// A server's other threads, such as memcached's LRU maintainer, have ordinary priority. One that is
// preempted while it holds a lock would keep the workers waiting for as long as batch work keeps it
// from a CPU.
#pragma once

#include <sys/types.h>

#include <chrono>

namespace weft::host {

// Blocks the calling kernel thread for `duration`, during which the thread `holder` inherits its
// real-time priority. The holder then preempts batch work, or takes the caller's CPU if its cpuset
// has that. Returns false at once if the caller has no such priority, if there is no such thread,
// or if the kernel is older than 5.14. It needs no privilege and keeps errno.
bool lendPriority(pid_t holder, std::chrono::nanoseconds duration);

}  // namespace weft::host
