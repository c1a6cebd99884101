// Undoing the daemon's changes. A stop, a start after a crash and --restore all do it this way.
#pragma once

#include "daemon/isolate/affinities.h"
#include "daemon/isolate/journal.h"
#include "daemon/os/hierarchy.h"

namespace weft::arbiter {

// Sends the tasks of one of the daemon's groups back and removes it. False if it is still there, as
// it is for a moment while its tasks exit.
bool dissolve(const Hierarchy& hierarchy, Affinities& affinities, const OwnGroup& own);

// Gives a fenced group its CPUs back, unless it has been replaced by another of the same name.
// `unlimited` is Hierarchy::unlimitedCpus(). True if the group is left with that list.
bool unfence(const Hierarchy& hierarchy, Affinities& affinities, const std::string& group,
             const SavedFence& fence, const CpuList& unlimited);

// Undoes all that the journal lists. It may be cut short at any point and run again. False, with
// the reason logged, if something is left.
bool restore(const Hierarchy& hierarchy, Journal& journal);

}  // namespace weft::arbiter
