#include "memcached/rate.h"

#include <gflags/gflags.h>

#include "support/commands.h"
#include "testbed/cpu_split.h"

DEFINE_double(rate, 20'000, "requests per second for each of the server's CPUs (default: 20000)");

namespace weft::bench {

double chosenRate() {
  support::requireRange("rate", FLAGS_rate, 1, 1'000'000);
  return FLAGS_rate * static_cast<double>(splitCpus().server.size());
}

Workload plainGets() {
  return {.connections = 32 * static_cast<std::uint32_t>(splitCpus().server.size())};
}

}  // namespace weft::bench
