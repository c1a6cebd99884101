// The conformance suite for core policies. Link Weft::policy_conformance, into tests only: it
// replaces the global operator new, to see whether getCores() allocates.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "weft/core_policy.h"

namespace weft {

// Checks the policies that `make` returns against the contract in core_policy.h, first on simulated
// machines of 0 to 64 cores and then in a real runtime, so no runtime may be running. Returns one
// sentence for each kind of violation that it finds. It needs no privilege and takes about a
// second.
std::vector<std::string> checkPolicy(const std::function<std::shared_ptr<CorePolicy>()>& make);

}  // namespace weft
