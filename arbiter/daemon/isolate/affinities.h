// Before Linux 6.2, a change of cpuset makes the kernel forget what sched_setaffinity() set.
// On such a kernel, these functions save the affinities so that the daemon can set them again when
// it stops. On a later kernel they do nothing.
#pragma once

#include "daemon/isolate/journal.h"
#include "daemon/os/hierarchy.h"

namespace weft::arbiter {

// Adds the threads of `pid` that may not use all of `cpus` and are not yet in `state`.
void rememberAffinities(const Hierarchy& hierarchy, pid_t pid, const CpuList& cpus,
                        SavedState& state);
// The same for every other process.
void rememberAllAffinities(const Hierarchy& hierarchy, const CpuList& cpus, SavedState& state);

// Narrows again the threads whose affinity has widened.
void restoreAffinities(const SavedState& state);

}  // namespace weft::arbiter
