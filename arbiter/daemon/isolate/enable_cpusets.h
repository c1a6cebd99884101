// Turning the cpuset controller of cgroup v2 on and off in the cgroups of other owners.
#pragma once

#include "daemon/isolate/affinities.h"
#include "daemon/isolate/journal.h"
#include "daemon/os/hierarchy.h"

namespace weft::arbiter {

// Turns the controller on below the root group, if it is off, and saves in the journal what is
// needed to undo that. Throws std::runtime_error.
void enableCpusets(const Hierarchy& hierarchy, Journal& journal, Affinities& affinities);

// The same for each further group on the way down to `group`, so that `group` has a cpuset.
void enableCpusetsAbove(const std::string& group, const Hierarchy& hierarchy, Journal& journal,
                        Affinities& affinities);

// Turns the controller off below `group`, unless somebody has come to use it there.
void disableUnusedCpusets(const std::string& group, const Hierarchy& hierarchy,
                          Affinities& affinities);

}  // namespace weft::arbiter
