#include "one_pool_policy.h"
#include "weft/core_estimator.h"
#include "weft/policies.h"

namespace weft {
namespace {

// Asks for as many cores as a CoreEstimator says. The runtime owns and calls it, as any CorePolicy.
class DefaultPolicy final : public policies::OnePoolPolicy {
  void begin(CoreControl&) override { estimator_ = CoreEstimator(); }
  int decide(const LoadSample& load, const Statistics&) override { return estimator_.update(load); }

  CoreEstimator estimator_;
};

}  // namespace

std::shared_ptr<CorePolicy> makeDefaultPolicy() { return std::make_shared<DefaultPolicy>(); }

}  // namespace weft
