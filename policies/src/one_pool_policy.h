#pragma once

#include <optional>

#include "metered_cores.h"

namespace weft::policies {

// The base of the policies that run all thread classes on all cores. It keeps the list of cores and
// measures their load; a subclass decides how many to ask for. The runtime owns and calls it, as
// any CorePolicy: getCores() from any thread at any time, and the rest one call at a time.
class OnePoolPolicy : public CorePolicy {
 public:
  void start(CoreControl& control) final {
    control_ = &control;
    cores_.emplace(control);
    lastShared_ = {};
    begin(control);
  }

  const CoreList& getCores(ThreadClass) final { return cores_->list(); }
  void coreAvailable(CoreId core) final { cores_->add(core); }
  void coreUnavailable(CoreId core) final { cores_->remove(core); }

  void tick() final {
    // Estimate even if minCores equals maxCores, because `weft status` shows the result as the
    // application's demand. Only a process that can have no core at all needs none.
    if (control_->maxCores() == 0) return;
    const Statistics now = control_->statistics(kSharedCore);
    const Statistics shared = now - std::exchange(lastShared_, now);
    if (shared.totalTime.count() <= 0) return;
    Statistics total = cores_->take();
    const LoadSample load = loadOf(cores_->size(), total, shared);
    control_->setRequestedCores(decide(load, total += shared));
  }

 private:
  // Called when a runtime starts. It must reset whatever an earlier runtime has left in the policy.
  virtual void begin(CoreControl& control) = 0;
  // Returns the cores to ask for. `total` has the last interval's statistics, summed over all cores
  // and the shared core.
  virtual int decide(const LoadSample& load, const Statistics& total) = 0;

  CoreControl* control_ = nullptr;
  std::optional<MeteredCores> cores_;
  // The shared core's totals at the last tick.
  Statistics lastShared_;
};

}  // namespace weft::policies
