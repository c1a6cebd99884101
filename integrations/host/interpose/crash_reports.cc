// Redis ends its crash report with a test of memory, in which it overwrites every private mapping
// and puts it back. It stops its own threads first. Weft's would crash on what they read meanwhile,
// and cut the report short. So they end when Redis opens the list of its mappings.

#include <cstring>

#include "host/interpose/wrapping.h"
#include "host/profiles/server_profile.h"
#include "host/supervise/hosting_state.h"

namespace {

using namespace weft::host;

void beforeOpening(const long* arguments) {
  const auto* const path = reinterpret_cast<const char*>(arguments[0]);
  if (!profile().testsMemoryInCrashes || path == nullptr || !hasOwnThreads() ||
      std::strcmp(path, "/proc/self/maps") != 0) {
    return;
  }
  returnToKernelThread(Departure::kProcess);
  endHostingAndWait("it has read its own memory map, as it does to report a crash");
}

}  // namespace

WEFT_REDIRECT(fopen, beforeOpening)
WEFT_REDIRECT(fopen64, beforeOpening)
