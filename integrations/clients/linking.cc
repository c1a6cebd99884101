// A linker takes from an archive only what the program refers to, and a program may leave all its
// reads and writes to shared libraries. So the linker is told to take the symbol weft_clients,
// which refers to every file of wrappers.

#include "clients/wrapping.h"

namespace weft::clients {

extern "C" const char* const weft_clients[] = {&kConnections, &kLocks,  &kNames,
                                               &kPolling,     &kSleeps, &kTransfers};

namespace {

[[gnu::constructor]] void prepareWrappers() { originals::lookUpOriginals(); }

}  // namespace
}  // namespace weft::clients
