#include "two_cores.h"

#include <array>
#include <stdexcept>

#include "support/cpu_list.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

// A core policy that pins each core's kernel thread as it arrives. An arbiter cannot do that here,
// since it would not grant both CPUs of a machine with two. It lasts for one runOnTwoCores(), and
// only the runtime calls it.
class PinningPolicy final : public CorePolicy {
 public:
  PinningPolicy(int cpuA, int cpuB) : cpus_{cpuA, cpuB} {}

  void start(CoreControl&) override {}
  const CoreList& getCores(ThreadClass threadClass) override { return lists_[threadClass]; }
  void coreAvailable(CoreId core) override {
    support::setAffinity({cpus_.at(core - 1)});
    for (const int list : {core, kDefaultClass}) lists_[list].add(core);
  }
  void coreUnavailable(CoreId core) override {
    for (const int list : {kDefaultClass, core}) lists_[list].remove(core);
  }

 private:
  const std::array<int, 2> cpus_;
  std::array<CoreList, 3> lists_{CoreList(2), CoreList(2), CoreList(2)};
};

}  // namespace

void runOnTwoCores(int cpuA, int cpuB, const std::function<void()>& body) {
  using namespace std::chrono_literals;
  const auto policy = std::make_shared<PinningPolicy>(cpuA, cpuB);
  const Runtime runtime({.socket = "none", .minCores = 2, .maxCores = 2, .policy = policy});
  for (const Deadline patience = 10s; policy->getCores(kDefaultClass).size() < 2; sleep(100us)) {
    if (patience.hasPassed()) {
      throw std::runtime_error("the runtime did not get two cores; raise this group's CPU quota");
    }
  }
  async(std::cref(body), kOnCpuA).get();
}

}  // namespace weft::bench
