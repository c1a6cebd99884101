#include "memcached/rate.h"

#include <gflags/gflags.h>

#include <algorithm>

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

Workload etcMix(bool quick) {
  const auto cpus = static_cast<std::uint32_t>(splitCpus().server.size());
  return {.connections = 64 * cpus,
          .keys = quick ? 1000 * cpus : std::min(50'000 * cpus, 1'000'000U),
          .setFraction = 0.03,
          .sizeAt = etcSize,
          .gaps = Gaps::kEtc};
}

}  // namespace weft::bench
