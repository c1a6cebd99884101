#include "colocation/core_cycle.h"

#include <algorithm>
#include <optional>

#include "bench/progress.h"
#include "memcached/rate.h"
#include "testbed/testbed.h"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr auto kBurst = 500ms;
// The batch job gives up pinning this long before the burst ends.
constexpr auto kMargin = 100ms;
constexpr auto kReturnTimeout = 5s;
// The resolution of both times.
constexpr auto kPollPeriod = 250us;

// One burst of load on an idle memcached, as seen from outside.
struct CoreCycle {
  // From the load's start until memcached has a CPU that the batch job has lost.
  std::optional<double> arrivalMs;
  // From the load's end until the batch job finishes a product on that core again.
  std::optional<double> returnMs;
  // While the core was granted: the batch workers' attempts to pin themselves to it, and the
  // products that they finished on it. Both are 0 if the grant did not last.
  std::uint64_t pinAttempts = 0;
  std::uint64_t productsOnCore = 0;
  LoadResult replies;
};

double millisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// This asks the kernel. Asking the arbiter would slow it down, and would take its word on trust.
bool serverHasOwnCpu(Testbed& testbed) {
  const auto batch = testbed.batchJob().allowedCpus();
  if (batch == testbed.cpus().all()) return false;
  const auto server = testbed.memcached().allowedCpus();
  return !std::includes(batch.begin(), batch.end(), server.begin(), server.end());
}

// Has the batch job try to get onto the first of `cores`, and counts what it does there.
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

Table cycleTable(int cycles, const Samples& arrivalMs, const Samples& returnMs) {
  Table table{
      "core_cycles",
      "A dedicated core, as the load starts and stops " + std::to_string(cycles) + " times",
      {{"event", "Core"}, {"times", "Times"}, {"ms", "ms", 1}, {"slowest_ms", "Slowest ms", 1}}};
  const auto add = [&](const char* event, const Samples& times) {
    table.rows.push_back(
        {event, static_cast<double>(times.size()), summarize(times), percentile(times, 100)});
  };
  add("arrives", arrivalMs);
  add("returns", returnMs);
  return table;
}

}  // namespace

void measureCoreCycles(int cycles, double rate, Report& report) {
  Testbed testbed(
      {.server = Server::kWeftDedicated, .batch = Batch::kNice0, .workload = plainGets()});
  Samples arrivalMs;
  Samples returnMs;
  double pinAttempts = 0;
  double productsOnCore = 0;
  double badReplies = 0;
  for (int number = 1; number <= cycles; ++number) {
    showProgress("cycle " + std::to_string(number) + " of " + std::to_string(cycles));
    const auto cycle = runCoreCycle(testbed, rate);
    if (cycle.arrivalMs) arrivalMs.push_back(*cycle.arrivalMs);
    if (cycle.returnMs) returnMs.push_back(*cycle.returnMs);
    pinAttempts += static_cast<double>(cycle.pinAttempts);
    productsOnCore += static_cast<double>(cycle.productsOnCore);
    badReplies += static_cast<double>(cycle.replies.wrong + cycle.replies.missing);
  }

  report.tables.push_back(cycleTable(cycles, arrivalMs, returnMs));
  const auto add = [&](const std::string& name, double value, double limit) {
    report.targets.push_back(atMost("dedicated core: " + name, single(value), limit));
  };
  // A cycle in which the core did not come, or did not go, leaves no slowest time.
  const auto slowest = [&](const Samples& times) {
    return std::ssize(times) == cycles ? percentile(times, 100) : kNoValue;
  };
  add("wrong or missing replies", badReplies, 0);
  add("batch products on it", pinAttempts > 0 ? productsOnCore : kNoValue, 0);
  add("slowest arrival, ms", slowest(arrivalMs), 50);
  add("slowest return, ms", slowest(returnMs), 1000);
  report.notes.push_back("The batch workers tried " + formatNumber(pinAttempts) +
                         " times to pin themselves to the dedicated core.");
}

}  // namespace weft::bench
