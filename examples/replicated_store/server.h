// The store on Weft's threads.
#pragma once

#include <weft/weft.h>

#include "primary.h"

namespace store {

// The types with which Primary runs on user threads.
struct WeftThreads {
  using Mutex = weft::Mutex;
  using WaitGroup = weft::WaitGroup;
  using Socket = weft::Descriptor;
};

// Both serve for ever. Call them on a user thread.
void runPrimary(weft::Descriptor& listener, int mostClients, Primary<WeftThreads>& primary);
void runBackup(weft::Descriptor& listener, int mostClients);

}  // namespace store
