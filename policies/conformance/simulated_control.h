#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "weft/core_policy.h"

namespace weft::policies {

// Stands in for the runtime: it grants cores to a policy, makes up their statistics, and notes each
// call that the runtime would abort on. The first half of the cores are on NUMA node 0, the rest on
// node 1, with two hyperthreads to a physical core.
//
// A trial of the conformance suite, or a test, owns it and calls it from one thread.
class SimulatedControl final : public CoreControl {
 public:
  // What one core does in an interval.
  struct Load {
    double utilization = 0;
    double loadFactor = 0;
    std::int64_t latencies = 0;
    std::int64_t overTarget = 0;
  };

  SimulatedControl(CorePolicy& policy, int minCores, int maxCores)
      : policy_(policy),
        minCores_(minCores),
        requested_(minCores),
        statistics_(maxCores + 1),
        enabled_(maxCores + 1) {}

  void grant(CoreId core) {
    available_.insert(core);
    enabled_[core] = true;
    ++statistics_[core].coreIncrements;
    policy_.coreAvailable(core);
  }

  void revoke(CoreId core) {
    policy_.coreUnavailable(core);
    available_.erase(core);
    ++statistics_[core].coreDecrements;
  }

  // Grants or revokes until `limit` cores, or the fewer that were asked for, are held.
  void followRequest(int limit) {
    const auto count = static_cast<std::size_t>(std::min(limit, requested_));
    while (available_.size() > count) revoke(*available_.rbegin());
    for (CoreId core = 1; available_.size() < count; ++core) {
      if (!available_.contains(core)) grant(core);
    }
  }

  // Lets one interval pass, in which the shared core and each available one carry `loadOn(core)`.
  void tick(const std::function<Load(CoreId)>& loadOn) {
    for (CoreId core = kSharedCore; core <= maxCores(); ++core) {
      if (core != kSharedCore && !available_.contains(core)) continue;
      const Load load = loadOn(core);
      const auto part = [](double share) {
        return std::chrono::round<std::chrono::nanoseconds>(share * CorePolicy::kTickInterval);
      };
      const auto threads = static_cast<std::int64_t>(500 * load.utilization);
      statistics_[core] += {.totalTime = part(1),
                            .idleTime = part(1 - load.utilization),
                            .weightedLoadedTime = part(load.loadFactor),
                            .threadsCreated = threads,
                            .threadsCompleted = threads,
                            .threadsRun = threads,
                            .passes = threads,
                            .latencySamples = load.latencies,
                            .latenciesOverTarget = load.overTarget};
    }
    policy_.tick();
  }

  const std::set<CoreId>& available() const { return available_; }
  bool isEnabled(CoreId core) const { return enabled_[core]; }
  int requested() const { return requested_; }
  const std::vector<int>& requestedByNode() const { return requestedByNode_; }
  int nodeOf(CoreId core) const { return 2 * core > maxCores() ? 1 : 0; }

  mutable std::set<std::string> violations;
  // Runs within each call from the policy.
  std::function<void()> onCall = [] {};

  int minCores() const override { return minCores_; }
  int maxCores() const override { return static_cast<int>(statistics_.size()) - 1; }

  void setRequestedCores(int count, std::span<const int> countsByNode) override {
    onCall();
    requested_ = std::clamp(count, minCores_, maxCores());
    requestedByNode_.assign(countsByNode.begin(), countsByNode.end());
  }

  Statistics statistics(CoreId core) const override {
    onCall();
    return statistics_.at(core);
  }

  void watchLatency(LatencySource, std::chrono::nanoseconds) override {}

  int threadsOnCore(CoreId core) const override {
    require(core, "threadsOnCore");
    return 0;
  }

  CoreLocation location(CoreId core) override {
    require(core, "location");
    return {core + 1, (core + 1) / 2 * 2, nodeOf(core), nodeOf(core)};
  }

  void migrateThreadsFromCore(CoreId core) override { require(core, "migrateThreadsFromCore"); }
  void disableCreationsOnCore(CoreId core) override { set(core, false, "disableCreationsOnCore"); }
  void idleCore(CoreId core) override { set(core, false, "idleCore"); }
  void enableCreationsOnCore(CoreId core) override { set(core, true, "enableCreationsOnCore"); }

 private:
  bool require(CoreId core, const std::string& call) const {
    if (available_.contains(core)) return true;
    violations.insert(call + "() was called for a core that is not available");
    return false;
  }

  void set(CoreId core, bool enabled, const std::string& call) {
    if (require(core, call)) enabled_[core] = enabled;
  }

  CorePolicy& policy_;
  const int minCores_;
  int requested_;
  std::vector<int> requestedByNode_;
  std::set<CoreId> available_;
  // Indexed by CoreId.
  std::vector<Statistics> statistics_;
  std::vector<bool> enabled_;
};

}  // namespace weft::policies
