// The allocator's last phase, which honours CoreRequest::coresByNode.
#pragma once

#include <span>

#include "daemon/decide/allocator.h"

namespace weft::arbiter {

// Moves applications within `next` to the nodes that they prefer, leaving each as many CPUs as it
// has. A CPU is traded for a free one, or for one that its application has no preference for. Kept
// CPUs stay, and so do applications with a constraint. `grantable` is in the order to pick from.
void honourNodePreferences(const Topology& grantable, std::span<const Demand> demands,
                           const Allocation& previous, Allocation& next);

}  // namespace weft::arbiter
