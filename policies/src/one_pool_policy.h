#pragma once

#include <optional>

#include "metered_cores.h"

namespace weft::policies {

// Runs all classes on all cores. A subclass decides how many to ask for.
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
    // Even bounds that leave no choice get an estimate, which is reported as the demand.
    if (control_->maxCores() == 0) return;
    const Statistics now = control_->statistics(kSharedCore);
    const Statistics shared = now - std::exchange(lastShared_, now);
    if (shared.totalTime.count() <= 0) return;
    Statistics total = cores_->take();
    const LoadSample load = loadOf(cores_->size(), total, shared);
    control_->setRequestedCores(decide(load, total += shared));
  }

 private:
  // Forgets any earlier run.
  virtual void begin(CoreControl& control) = 0;
  // The cores to ask for, after an interval in which all cores together did `total`.
  virtual int decide(const LoadSample& load, const Statistics& total) = 0;

  CoreControl* control_ = nullptr;
  std::optional<MeteredCores> cores_;
  Statistics lastShared_;
};

}  // namespace weft::policies
