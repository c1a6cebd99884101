#pragma once

#include "daemon/isolate/journal.h"
#include "daemon/os/hierarchy.h"

namespace weft::arbiter {

// How far the daemon's changes reach.
enum class Reach { kScope, kMachine };

// Turns the cpuset controller on below the root group, if it is off, and saves in the journal what
// is needed to undo that. Throws std::runtime_error.
void enableCpusets(const Hierarchy& hierarchy, Journal& journal, Reach reach);

}  // namespace weft::arbiter
