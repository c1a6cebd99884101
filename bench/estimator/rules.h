// The rules that are compared.
#pragma once

#include <functional>

#include "weft/core_estimator.h"

namespace weft::bench {

// Returns the cores to ask for. It keeps state, so each run needs a new one.
using Rule = std::function<int(const LoadSample&)>;

// Section 6.3.2 of Qin's dissertation: one more core at a load factor of 1.5, and one fewer when
// utilisation is 9% of a core under what it was when that core was added.
Rule baselineRule();

// CoreEstimator as it ships.
Rule defaultRule();

}  // namespace weft::bench
