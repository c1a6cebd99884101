#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "scheduler.h"
#include "weft/arbiter/core_source.h"
#include "weft/config.h"
#include "weft/core_policy.h"

namespace weft::detail {

// Runs a kernel thread for each core, and stands between the core source and the policy.
class CoreManager final : public CoreControl {
 public:
  CoreManager(Scheduler& scheduler, CorePolicy& policy, arbiter::CoreSource& source,
              const Config& config);
  // Gives the cores back. No user thread may be left.
  ~CoreManager();

  // Ticks the policy. Returns whether it is asking for more than the minimum.
  bool tickPolicy();

  int minCores() const override { return minCores_; }
  int maxCores() const override { return static_cast<int>(scheduler_.cores().size()) - 1; }
  void setRequestedCores(int count) override;
  Statistics statistics(CoreId core) const override { return scheduler_.statistics(core); }

 private:
  void serveShared(Core& core);
  void serveDedicated(Core& core);
  void stop();

  Scheduler& scheduler_;
  CorePolicy& policy_;
  arbiter::CoreSource& source_;
  const int minCores_;
  const int priority_;

  // Held for each call of the policy but getCores(), and so for setRequestedCores().
  std::mutex policyMutex_;
  int requested_ = 0;

  // Indexed by CoreId.
  std::vector<std::thread> threads_;
};

}  // namespace weft::detail
