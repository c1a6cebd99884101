// Keeps device interrupts off the granted cores.
#pragma once

#include "daemon/decide/cpu_math.h"
#include "daemon/isolate/journal.h"

namespace weft::arbiter {

// Confines to `unmanaged` every interrupt that may use a `managed` CPU, and gives the others what
// they had. Those that the kernel places itself cannot be moved, and are left. Throws
// std::system_error if /proc/irq cannot be written at all.
void steerInterrupts(const CpuList& unmanaged, const CpuList& managed, Journal& journal);

// Gives every interrupt what it had, and forgets them all.
void restoreInterrupts(SavedState& state);

}  // namespace weft::arbiter
