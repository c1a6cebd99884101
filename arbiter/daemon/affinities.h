// Before Linux 6.2, a change of cpuset makes the kernel forget what sched_setaffinity() set.
// On such a kernel these keep it for the daemon's stop; on a later one they do nothing.
#pragma once

#include "daemon/journal.h"

namespace weft::arbiter {

// Adds the threads of `pid` that may not use all of `cpus` and are not yet in `state`.
void rememberAffinities(pid_t pid, const CpuList& cpus, SavedState& state);
// The same for every other process.
void rememberAllAffinities(const CpuList& cpus, SavedState& state);

// Narrows again the threads whose affinity has widened.
void restoreAffinities(const SavedState& state);

}  // namespace weft::arbiter
