#include <stdexcept>

#include "latency_controller.h"
#include "one_pool_policy.h"
#include "weft/policies.h"

namespace weft {
namespace {

// Has the runtime count the latencies that are over the target, and asks for as many cores as a
// LatencyController says. The runtime owns and calls it, as any CorePolicy.
class LatencyPolicy final : public policies::OnePoolPolicy {
 public:
  explicit LatencyPolicy(const LatencyTarget& target) : target_(target) {}

 private:
  void begin(CoreControl& control) override {
    controller_ = policies::LatencyController(target_.percentile);
    control.watchLatency(target_.source, target_.latency);
  }

  int decide(const LoadSample& load, const Statistics& total) override {
    return controller_.update(load, total.latencySamples, total.latenciesOverTarget);
  }

  const LatencyTarget target_;
  policies::LatencyController controller_{target_.percentile};
};

}  // namespace

std::shared_ptr<CorePolicy> makeLatencyPolicy(const LatencyTarget& target) {
  if (!(target.percentile >= 50 && target.percentile <= 99.99)) {
    throw std::invalid_argument("a latency target needs a percentile from 50 to 99.99");
  }
  if (target.latency.count() <= 0) {
    throw std::invalid_argument("a latency target needs a latency above zero");
  }
  return std::make_shared<LatencyPolicy>(target);
}

}  // namespace weft
