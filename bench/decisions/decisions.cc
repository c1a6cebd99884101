// How long the arbiter takes to decide, on a simulated machine of 256 CPUs with 256 applications.

#include <random>

#include "bench/experiment.h"
#include "bench/rounds.h"
#include "decisions/timing.h"

namespace weft::bench {
namespace {

constexpr double kTargetMicros = 100;

// Each has one sample for each round.
struct Figures {
  Samples allocatorP50, allocatorP99;
  Samples brokerP50, brokerP99;
  Samples coresHeld, grants, preemptions;
};

int changesFor(const Mix& mix, const Effort& effort) {
  // Filling the caches takes milliseconds each time.
  if (mix.coldCaches) return effort.quick ? 2 : 100;
  return effort.quick ? 100 : 2000;
}

void measure(const Mix& mix, int changes, Figures& figures) {
  const unsigned seed = std::random_device{}();
  const Samples allocator = timeAllocator(mix, changes, seed);
  figures.allocatorP50.push_back(median(allocator));
  figures.allocatorP99.push_back(percentile(allocator, 99));
  const BrokerTimings broker = timeBroker(mix, changes, seed);
  figures.brokerP50.push_back(median(broker.micros));
  figures.brokerP99.push_back(percentile(broker.micros, 99));
  figures.coresHeld.push_back(broker.coresHeld);
  figures.grants.push_back(broker.grants);
  figures.preemptions.push_back(broker.preemptions);
}

Report run(const Effort& effort) {
  std::vector<Figures> all(mixes().size());
  runShuffledRounds(effort.rounds, all.size(), [&](std::size_t index) {
    measure(mixes()[index], changesFor(mixes()[index], effort), all[index]);
  });

  Table times{"times",
              "One decision for 256 CPUs and 256 applications",
              {{"mix", "Mix"},
               {"allocator_p50_us", "Allocator p50 µs"},
               {"allocator_p99_us", "Allocator p99 µs"},
               {"broker_p50_us", "Broker p50 µs"},
               {"broker_p99_us", "Broker p99 µs"}}};
  Table work{"work",
             "What the broker did",
             {{"mix", "Mix"},
              {"cores_held", "Cores held"},
              {"grants_per_change", "Grants/change", 2},
              {"preemptions_per_change", "Preemptions/change", 2}}};
  std::vector<Target> targets;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const std::string name = mixes()[index].name;
    const Figures& figures = all[index];
    times.rows.push_back({name, summarize(figures.allocatorP50), summarize(figures.allocatorP99),
                          summarize(figures.brokerP50), summarize(figures.brokerP99)});
    work.rows.push_back({name, summarize(figures.coresHeld), summarize(figures.grants),
                         summarize(figures.preemptions)});
    targets.push_back(
        atMost(name + ": broker's p99, µs", summarize(figures.brokerP99), kTargetMicros));
  }
  return {.tables = {times, work},
          .targets = targets,
          .notes = {effort.describe() + " The broker's time includes the allocator's.",
                    "The machine is simulated, so the system calls that carry a decision out are "
                    "not included. The experiment grant measures those."}};
}

}  // namespace

Experiment decisionsExperiment() {
  return {.name = "decisions",
          .summary = "The arbiter's time to decide for 256 simulated CPUs and 256 applications",
          .defaultRounds = 9,
          .run = run};
}

}  // namespace weft::bench
