#pragma once

#include "estimator/outcome.h"
#include "estimator/rules.h"
#include "estimator/scenario.h"

namespace weft::bench {

// What simulate() models, on the runtime itself with the embedded allocator. Each request is a user
// thread that spins. The caller creates them, at real-time priority if it may, and sleeps between.
// Throws std::runtime_error if the process cannot have the scenario's cores.
Outcome runForReal(const Scenario& scenario, Rule rule);

}  // namespace weft::bench
