// Protection for a thread that holds no core. The runtime uses it; it is not a public interface.
#pragma once

#include "weft/arbiter/core_source.h"

namespace weft::arbiter {

// Asks the arbiter to run the calling thread ahead of ordinary processes, on the unmanaged CPUs,
// until the application leaves. The thread must sleep when it is idle, since it loses its priority
// while it is busy, and it must not call blockUntilCoreAvailable(). An application has one such
// "shared thread": a later call from another thread replaces the earlier.
//
// This does not wait for the arbiter, and the client asks again after it reconnects. It does
// nothing if `source` did not come from connect(), or if the arbiter is too old to offer the
// protection.
void protectCallingThread(CoreSource& source) noexcept;

}  // namespace weft::arbiter
