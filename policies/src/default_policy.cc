#include <optional>

#include "weft/core_estimator.h"
#include "weft/core_policy.h"

namespace weft {
namespace {

class DefaultPolicy final : public CorePolicy {
 public:
  void start(CoreControl& control) override {
    control_ = &control;
    cores_.emplace(control.maxCores());
    estimator_ = {};
    lastShared_ = lastDedicated_ = {};
  }

  const CoreList& getCores(ThreadClass) override { return *cores_; }
  void coreAvailable(CoreId core) override { cores_->add(core); }
  void coreUnavailable(CoreId core) override { cores_->remove(core); }

  void tick() override {
    if (control_->minCores() == control_->maxCores()) return;
    Statistics total;
    for (CoreId core = 1; core <= control_->maxCores(); ++core) total += control_->statistics(core);
    const Statistics dedicated = since(lastDedicated_, total);
    const Statistics shared = since(lastShared_, control_->statistics(kSharedCore));

    // The shared core always exists, so its time is the length of the interval.
    const std::chrono::duration<double> interval = shared.totalTime;
    if (interval.count() <= 0) return;
    control_->setRequestedCores(estimator_.update({
        .interval = shared.totalTime,
        .cores = static_cast<int>(cores_->size()),
        .utilization =
            shared.utilization() + dedicated.utilization() * (dedicated.totalTime / interval),
        .loadFactor = dedicated.loadFactor(),
    }));
  }

 private:
  static Statistics since(Statistics& last, const Statistics& now) {
    const Statistics difference = now - last;
    last = now;
    return difference;
  }

  CoreControl* control_ = nullptr;
  std::optional<CoreList> cores_;
  CoreEstimator estimator_;
  Statistics lastShared_;
  Statistics lastDedicated_;
};

}  // namespace

std::shared_ptr<CorePolicy> makeDefaultPolicy() { return std::make_shared<DefaultPolicy>(); }

}  // namespace weft
