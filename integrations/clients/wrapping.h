// What the files that define the C library's functions share.
#pragma once

#include "clients/caller.h"
#include "clients/errno_pointers.h"
#include "clients/waiting.h"
#include "originals/originals.h"

// Marks a function that stands in for the C library's, for every library of the process.
#define WEFT_WRAPPER extern "C" [[gnu::visibility("default")]]

// What a fortified function calls when its buffer is too small.
extern "C" [[noreturn, gnu::visibility("default")]] void __chk_fail();

namespace weft::clients {

// Each of those files defines one of these, for linking.cc.
extern const char kConnections, kLocks, kNames, kPolling, kSleeps, kTransfers;

}  // namespace weft::clients
