// Says why an application has fewer cores than it would use.
#pragma once

#include <span>

#include "arbiter/control.h"
#include "daemon/decide/allocator.h"

namespace weft::arbiter {

// One application's counts of cores.
struct Standing {
  int held = 0;
  int requested = 0;
  // At least `requested`.
  int demand = 0;
};

// For the application at index `app`. `plan` is what the allocator made of `demands`, whose
// requests have been cut down to the threads that can take a core, on `grantable` CPUs.
Shortfall explainShortfall(std::span<const Demand> demands, const Allocation& plan, int grantable,
                           int app, const Standing& standing);

}  // namespace weft::arbiter
