#pragma once

#include "bench/report.h"

namespace weft::bench {

// Starts and stops a load of `rate` on a memcached with dedicated cores, `cycles` times. Adds to
// `report` how soon the core arrived and returned, and whether a batch job could get onto it.
void measureCoreCycles(int cycles, double rate, Report& report);

}  // namespace weft::bench
