#pragma once

#include "estimator/outcome.h"
#include "estimator/rules.h"
#include "estimator/scenario.h"

namespace weft::bench {

// Runs `scenario` through a queueing model of the runtime, whose cores `rule` asks for and the
// arbiter's allocator hands out. The same arguments give the same outcome.
//
// As in the runtime, a request goes to the less loaded of two random cores, or to a backlog when
// all slots are taken; it runs to its end; and a core that must leave ends its turn and places its
// other threads anew. Unlike there, switches, placements and cache misses cost nothing, and no
// idle core takes over the threads behind a long turn.
Outcome simulate(const Scenario& scenario, Rule rule);

}  // namespace weft::bench
