#include <stdexcept>

#include "one_pool_policy.h"
#include "weft/policies.h"

namespace weft {
namespace {

// Always asks for the same number of cores. The runtime owns and calls it, as any CorePolicy.
class FixedPolicy final : public policies::OnePoolPolicy {
 public:
  explicit FixedPolicy(int cores) : cores_(cores) {}

 private:
  void begin(CoreControl& control) override { control.setRequestedCores(cores_); }
  int decide(const LoadSample&, const Statistics&) override { return cores_; }

  const int cores_;
};

}  // namespace

std::shared_ptr<CorePolicy> makeFixedPolicy(int cores) {
  if (cores < 0) throw std::invalid_argument("a fixed policy needs a core count of 0 or more");
  return std::make_shared<FixedPolicy>(cores);
}

}  // namespace weft
