// The state of the processes that a run has started.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace weft::testbed {

// False also for a process that has ended and has not been reaped yet.
bool isRunning(pid_t pid);

// Sends SIGSTOP to a child of the caller's, and returns once all its threads have stopped.
void stopChild(pid_t child);

// The running children of `parent`. With a `name`, only those that ps would list under it.
std::vector<pid_t> childrenOf(pid_t parent, const std::string& name = "");

// Empty if the process has ended.
std::vector<pid_t> threadsOf(pid_t pid);

// The kernel's count of read calls by those threads of a process whose names start with `prefix`.
// It counts a call for the kernel thread that made it, so it shows where a worker has really run.
long readsBy(pid_t pid, const std::string& prefix);

// The same for the bytes that they have read, for each thread.
using BytesRead = std::map<pid_t, long>;
BytesRead bytesReadBy(pid_t pid, const std::string& prefix);

// What the busiest thread has read between two counts, over an equal share for each of `threads`.
// It is NaN if nothing was read.
double busiestShare(const BytesRead& before, const BytesRead& after, int threads);

}  // namespace weft::testbed
