#pragma once

#include <sched.h>
#include <sys/resource.h>

#include <optional>

namespace weft::host {

// What one of the server's threads is told about itself, where the kernel's own answer would show
// the hosting. Its Worker owns it. The affinity is used only within Workers::forEach(), and the
// usage only by the thread itself.
struct ThreadView {
  // The CPUs that the server has chosen for the thread, or for the one that created it.
  std::optional<cpu_set_t> affinity;
  // What getrusage() last told it.
  rusage usage{};
};

}  // namespace weft::host
