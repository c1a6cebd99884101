#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "cores/core.h"
#include "cores/run_options.h"
#include "sched/exclusive_cores.h"
#include "weft/arbiter/core_source.h"
#include "weft/config.h"
#include "weft/core_policy.h"

namespace weft::detail {

// Runs a kernel thread for each core, and stands between the core source and the policy. Exclusive
// threads get their cores first, so that a policy never sees those. The Runtime owns it. The cores'
// kernel threads, the Monitor and the creators of exclusive threads call it, and the policy calls
// back through CoreControl.
class CoreManager final : public CoreControl, public ExclusiveCores {
 public:
  CoreManager(std::span<const std::unique_ptr<Core>> cores, CoreTable& table, Placer& placer,
              ActivityGate& activity, CorePolicy& policy, arbiter::CoreSource& source,
              const Config& config, const RunOptions& options);
  // Gives the cores back. No user thread may be left.
  ~CoreManager();

  // Ticks the policy, and reports the load when that is due. Returns whether the policy is asking
  // for more than the minimum.
  bool tickPolicy();

  std::optional<ThreadClass> reserve() override;
  bool prepare(ThreadClass exclusiveClass) override;
  void release(ThreadClass exclusiveClass) override;

  int minCores() const override { return minCores_; }
  int maxCores() const override { return table_.maxCores(); }
  void setRequestedCores(int count, std::span<const int> countsByNode = {}) override;
  Statistics statistics(CoreId core) const override { return placer_.statistics(core); }
  int threadsOnCore(CoreId core) const override;
  CoreLocation location(CoreId core) override;
  void migrateThreadsFromCore(CoreId core) override;
  void disableCreationsOnCore(CoreId core) override;
  void enableCreationsOnCore(CoreId core) override;
  void idleCore(CoreId core) override;
  void watchLatency(LatencySource source, std::chrono::nanoseconds target) override;

 private:
  void serveUnmanaged(Core& core);
  void serveGranted(Core& core);
  void stop();

  // These need the mutex.
  Dispatcher& policyCore(CoreId id) const;
  void arrive(Dispatcher& core);
  void depart(Dispatcher& core);
  void giveCoresToExclusiveThreads();
  void sendRequest();
  void reportLoad();
  int demand() const { return policyWants_ + static_cast<int>(takenClasses_.size()); }

  const std::span<const std::unique_ptr<Core>> cores_;
  CoreTable& table_;
  Placer& placer_;
  ActivityGate& activity_;
  CorePolicy& policy_;
  arbiter::CoreSource& source_;
  const int minCores_;
  const int priority_;
  const Mode mode_;
  const RunOptions& options_;

  // Held for each call of the policy but getCores(), and so for each of its calls back.
  std::mutex mutex_;
  // How many cores the policy asks for. It may be above maxCores().
  int policyWants_ = 0;
  int heldCores_ = 0;
  arbiter::CoreRequest request_;
  arbiter::CoreRequest sent_;
  arbiter::Load reported_;
  Time reportedAt_;
  // The exclusive classes, without and with a thread.
  std::vector<ThreadClass> freeClasses_;
  std::vector<ThreadClass> takenClasses_;
  // Indexed by CoreId.
  std::vector<arbiter::Grant> grants_;
  std::map<int, CoreLocation> locations_;

  std::vector<std::thread> threads_;
};

}  // namespace weft::detail
