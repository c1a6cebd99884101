#include <future>
#include <random>

#include "allocation_count.h"
#include "simulated_control.h"
#include "weft/policy_conformance.h"
#include "weft/weft.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using policies::SimulatedControl;
using Load = SimulatedControl::Load;
using Violations = std::set<std::string>;

// One run of a policy on a simulated machine, from start() until its last core is revoked.
// checkPolicy() owns it and runs it on the caller's thread; only checkForLocks() starts another.
class Trial {
 public:
  Trial(CorePolicy& policy, int minCores, int maxCores)
      : policy_(policy), control_(policy, minCores, maxCores) {
    policy.start(control_);
  }

  Violations run() {
    inspectLists();
    const int atRest = rest();
    churn();
    peak();
    if (rest() > atRest) fail("after a peak, an idle application keeps cores that it did not need");
    checkForLocks();
    while (!control_.available().empty()) {
      control_.revoke(*control_.available().begin());
      inspectLists();
    }
    return control_.violations;
  }

 private:
  void fail(const std::string& violation) { control_.violations.insert(violation); }

  void inspectLists() {
    for (ThreadClass threadClass = 0; threadClass < kPolicyClasses; ++threadClass) {
      const long allocations = policies::allocationCount();
      const CoreList& list = policy_.getCores(threadClass);
      if (policies::allocationCount() != allocations) fail("getCores() allocates");
      for (std::size_t index = 0; index < list.size(); ++index) {
        if (!control_.available().contains(list[index])) {
          fail("getCores() lists a core that is not available");
        }
      }
    }
  }

  // Grants and revokes cores at random, whatever the policy has asked for, under random loads.
  void churn() {
    std::minstd_rand random(control_.maxCores() + 1);
    std::uniform_real_distribution<double> share;
    for (int step = 0; step < 300; ++step) {
      if (control_.maxCores() > 0 && random() % 2 == 0) {
        const auto core = static_cast<CoreId>(1 + random() % control_.maxCores());
        control_.available().contains(core) ? control_.revoke(core) : control_.grant(core);
      } else {
        const double utilization = random() % 3 == 0 ? 0 : share(random);
        const Load load{utilization, utilization * (1 + 9 * share(random)), 100,
                        static_cast<std::int64_t>(random() % 4)};
        control_.tick([&](CoreId) { return load; });
      }
      inspectLists();
    }
  }

  void peak() {
    for (int tick = 0; tick < 100; ++tick) {
      control_.tick([](CoreId) { return Load{1, 20, 1000, 500}; });
      control_.followRequest(control_.maxCores());
      inspectLists();
    }
  }

  // Returns the request after ten idle seconds.
  int rest() {
    for (auto time = 0ms; time < 10s; time += CorePolicy::kTickInterval) {
      control_.tick([](CoreId) { return Load(); });
      control_.followRequest(control_.maxCores());
    }
    inspectLists();
    return control_.requested();
  }

  // Pauses the policy in the middle of tick(), where it would hold any lock that it has, and calls
  // getCores() from another thread meanwhile.
  void checkForLocks() {
    std::future<void> reader;
    control_.onCall = [&] {
      if (reader.valid()) return;
      reader = std::async(std::launch::async, [&] {
        for (ThreadClass threadClass = 0; threadClass < kPolicyClasses; ++threadClass) {
          policy_.getCores(threadClass);
        }
      });
      if (reader.wait_for(2s) != std::future_status::ready) fail("getCores() waits for a lock");
    };
    control_.tick([](CoreId) { return Load{1, 20, 1000, 500}; });
    control_.onCall = [] {};
  }

  CorePolicy& policy_;
  SimulatedControl control_;
};

// Runs threads of every class in a real runtime, and returns whether all of them ended. They come
// in bursts that make the policy ask for cores, while an exclusive thread takes a core from it.
bool completesThreads(const std::shared_ptr<CorePolicy>& policy) {
  const Runtime runtime({.socket = "none", .maxCores = 4, .policy = policy});
  std::vector<ThreadId> threads;
  for (int round = 0; round < 4; ++round) {
    for (const ThreadClass threadClass : {0, 0, 0, 1, 1, 2, kPolicyClasses - 1, kBackgroundClass}) {
      const auto work = [] {
        for (const Deadline end = 30ms; !end.hasPassed();) yield();
        sleep(2ms);
      };
      threads.push_back(createThreadOrWait(work, threadClass, 30s));
      if (!threads.back()) return false;
    }
    threads.push_back(createThreadWithClass(kExclusiveClass, [] { sleep(10ms); }));
    sleep(20ms);
  }
  return std::ranges::all_of(threads, [](ThreadId thread) { return join(thread, 30s); });
}

}  // namespace

std::vector<std::string> checkPolicy(const std::function<std::shared_ptr<CorePolicy>()>& make) {
  Violations violations;
  try {
    // One object for all runs, as when a runtime is started again with the same Config.
    const auto policy = make();
    for (const auto& [minCores, maxCores] : {std::pair{0, 8}, {0, 0}, {0, 1}, {2, 2}, {3, 64}}) {
      violations.merge(Trial(*policy, minCores, maxCores).run());
    }
    // The real runtime would abort on the violations that the simulated one only records.
    if (violations.empty() && !completesThreads(make())) {
      violations.insert("in a real runtime, a thread was not created or did not end within 30 s");
    }
  } catch (const std::exception& error) {
    violations.insert(std::string("it threw: ") + error.what());
  }
  return {violations.begin(), violations.end()};
}

}  // namespace weft
