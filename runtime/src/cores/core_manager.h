#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "sched/scheduler.h"
#include "weft/arbiter/core_source.h"
#include "weft/config.h"
#include "weft/core_policy.h"

namespace weft::detail {

// Runs a kernel thread for each core, and stands between the core source and the policy. It takes
// the cores of exclusive threads off the top, so that a policy never sees them.
class CoreManager final : public CoreControl {
 public:
  CoreManager(Scheduler& scheduler, CorePolicy& policy, arbiter::CoreSource& source,
              const Config& config);
  // Gives the cores back. No user thread may be left.
  ~CoreManager();

  // Ticks the policy, and reports the load when that is due. Returns whether the policy is asking
  // for more than the minimum.
  bool tickPolicy();

  // The class for a new exclusive thread; nothing if every core that could be had is spoken for.
  std::optional<ThreadClass> takeSeat();
  // Whether the seat has a core with no thread on it. Trades a busy core for an empty one.
  bool prepareSeat(ThreadClass seat);
  void leaveSeat(ThreadClass seat);

  int minCores() const override { return minCores_; }
  int maxCores() const override { return scheduler_.maxCores(); }
  void setRequestedCores(int count, std::span<const int> countsByNode = {}) override;
  Statistics statistics(CoreId core) const override { return scheduler_.statistics(core); }
  int threadsOnCore(CoreId core) const override;
  CoreLocation location(CoreId core) override;
  void migrateThreadsFromCore(CoreId core) override;
  void disableCreationsOnCore(CoreId core) override;
  void enableCreationsOnCore(CoreId core) override;
  void idleCore(CoreId core) override;
  void watchLatency(LatencySource source, std::chrono::nanoseconds target) override;

 private:
  void serveUnmanaged(Core& core);
  void serveDedicated(Core& core);
  void stop();

  // These need the mutex.
  Core& policyCore(CoreId id) const;
  void arrive(Core& core);
  void depart(Core& core);
  void seatThreads();
  void sendRequest();
  void reportLoad();
  int demand() const { return policyWants_ + static_cast<int>(takenSeats_.size()); }

  Scheduler& scheduler_;
  CorePolicy& policy_;
  arbiter::CoreSource& source_;
  const int minCores_;
  const int priority_;

  // Held for each call of the policy but getCores(), and so for each of its calls back.
  std::mutex mutex_;
  // It may be above maxCores().
  int policyWants_ = 0;
  int heldCores_ = 0;
  arbiter::CoreRequest request_;
  arbiter::CoreRequest sent_;
  arbiter::Load reported_;
  Time reportedAt_;
  std::vector<ThreadClass> freeSeats_;
  std::vector<ThreadClass> takenSeats_;
  // Indexed by CoreId.
  std::vector<arbiter::Grant> grants_;
  std::map<int, CoreLocation> locations_;

  std::vector<std::thread> threads_;
};

}  // namespace weft::detail
