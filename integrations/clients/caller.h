// What the wrappers need to know about the thread that calls them.
#pragma once

#include "weft/clients.h"

namespace weft::clients {

// Whether the caller is a user thread on its own stack that holds none of the C library's locks.
// Another thread that wants such a lock blocks its core, and the holder may need that very core to
// go on. So a holder waits in the kernel, as it would without this library.
bool mayPark();

// Adds `change` to the number of those locks that the caller holds.
void countLocks(int change);

// The caller's innermost limit, or null.
const WaitLimit* currentLimit();

// If not, a wrapper only calls the original.
inline bool isCallerServed() { return mayPark() || currentLimit() != nullptr; }

// True once in a few calls. A thread whose calls never have to wait then lets others run.
bool isTurnOver();

}  // namespace weft::clients
