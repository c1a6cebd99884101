#include <gtest/gtest.h>

#include <mutex>

#include "examples/whole_cores_policy.h"
#include "policies/conformance/allocation_count.h"
#include "weft/policies.h"
#include "weft/policy_conformance.h"

namespace weft {
namespace {

using Findings = std::vector<std::string>;

using StockPolicy = testing::TestWithParam<const char*>;
INSTANTIATE_TEST_SUITE_P(Every, StockPolicy,
                         testing::Values("default", "fixed:3", "latency:p99=100us",
                                         "reported-latency:p90=1ms", "partitioned:any,any,any",
                                         "partitioned:node1,any,node0,node7"));

TEST_P(StockPolicy, Conforms) {
  EXPECT_EQ(checkPolicy([&] { return makePolicy(GetParam()); }), Findings());
}

TEST(ExamplePolicy, Conforms) {
  EXPECT_EQ(checkPolicy([] { return std::make_shared<WholeCoresPolicy>(4); }), Findings());
}

enum class Flaw { kListsLostCore, kIdlesLostCore, kNeverShrinks, kLocks, kAllocates };

class FlawedPolicy final : public CorePolicy {
 public:
  explicit FlawedPolicy(Flaw flaw) : flaw_(flaw) {}

  void start(CoreControl& control) override {
    control_ = &control;
    cores_.emplace(control.maxCores());
  }
  const CoreList& getCores(ThreadClass) override {
    // Each machine would cost the suite's whole patience.
    if (flaw_ == Flaw::kLocks && control_->maxCores() == 1) const std::lock_guard lock(mutex_);
    if (flaw_ == Flaw::kAllocates) scratch_ = std::make_unique<int>();
    return *cores_;
  }
  void coreAvailable(CoreId core) override { cores_->add(core); }
  void coreUnavailable(CoreId core) override {
    if (flaw_ != Flaw::kListsLostCore) cores_->remove(core);
  }
  void tick() override {
    const std::lock_guard lock(mutex_);
    if (flaw_ == Flaw::kIdlesLostCore) control_->idleCore(1);
    const bool everBusy = control_->statistics(kSharedCore).threadsRun > 0;
    if (flaw_ == Flaw::kNeverShrinks && everBusy) control_->setRequestedCores(8);
  }

 private:
  const Flaw flaw_;
  CoreControl* control_ = nullptr;
  std::optional<CoreList> cores_;
  std::mutex mutex_;
  std::unique_ptr<int> scratch_;
};

Findings findingsFor(Flaw flaw) {
  return checkPolicy([flaw] { return std::make_shared<FlawedPolicy>(flaw); });
}

TEST(ConformanceSuite, FindsEachPlantedFlaw) {
  EXPECT_EQ(findingsFor(Flaw::kListsLostCore),
            Findings{"getCores() lists a core that is not available"});
  EXPECT_EQ(findingsFor(Flaw::kIdlesLostCore),
            Findings{"idleCore() was called for a core that is not available"});
  EXPECT_EQ(findingsFor(Flaw::kNeverShrinks),
            Findings{"after a peak, an idle application keeps cores that it did not need"});
  EXPECT_EQ(findingsFor(Flaw::kLocks), Findings{"getCores() waits for a lock"});
  // It counts nothing where a sanitizer has replaced operator new.
  if (policies::allocationCount() != 0) {
    EXPECT_EQ(findingsFor(Flaw::kAllocates), Findings{"getCores() allocates"});
  }
}

}  // namespace
}  // namespace weft
