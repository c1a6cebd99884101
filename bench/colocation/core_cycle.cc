#include "colocation/core_cycle.h"

#include <algorithm>

#include "support/interruption.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr auto kBurst = 500ms;
// The batch job gives up pinning this long before the burst ends.
constexpr auto kMargin = 100ms;
constexpr auto kReturnTimeout = 5s;
// The resolution of both times.
constexpr auto kPollPeriod = 250us;

double millisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// Asks the kernel, not the arbiter, which would be both witness and disturbed.
bool serverHasOwnCpu(Testbed& testbed) {
  const auto batch = testbed.batchJob().allowedCpus();
  if (batch == testbed.cpus().all()) return false;
  const auto server = testbed.memcached().allowedCpus();
  return !std::includes(batch.begin(), batch.end(), server.begin(), server.end());
}

void trespass(Testbed& testbed, const support::CpuList& cores, Clock::time_point until,
              CoreCycle& cycle) {
  auto& job = testbed.batchJob();
  job.startPinningTo(cores[0]);
  const auto attemptsBefore = job.pinAttempts();
  const auto productsBefore = job.productsOn({cores[0]});
  sleepFor(until - Clock::now());
  const auto attempts = job.pinAttempts() - attemptsBefore;
  const auto products = job.productsOn({cores[0]}) - productsBefore;
  if (std::ranges::count(testbed.grantedCores(), cores[0]) != 0) {
    cycle.pinAttempts = attempts;
    cycle.productsOnCore = products;
  }
  job.stopPinning();
}

}  // namespace

CoreCycle runCoreCycle(Testbed& testbed, double rate) {
  testbed.settle();
  const ScopedPlacement placed(testbed.observerPlacement());
  CoreCycle cycle;
  const auto start = Clock::now();
  testbed.load().start({{rate, kBurst}});

  support::CpuList cores;
  if (waitUntil([&] { return serverHasOwnCpu(testbed); }, kBurst, kPollPeriod)) {
    cycle.arrivalMs = millisecondsSince(start);
    cores = testbed.grantedCores();
  }
  if (!cores.empty()) trespass(testbed, cores, start + kBurst - kMargin, cycle);
  cycle.replies = testbed.load().finish();

  const auto& job = testbed.batchJob();
  const auto products = job.productsOn(cores);
  const auto isBack = [&] {
    return job.allowedCpus() == testbed.cpus().all() && job.productsOn(cores) > products;
  };
  if (!cores.empty() && waitUntil(isBack, kReturnTimeout, kPollPeriod)) {
    cycle.returnMs = millisecondsSince(start + kBurst);
  }
  return cycle;
}

}  // namespace weft::bench
