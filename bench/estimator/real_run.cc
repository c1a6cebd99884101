#include "estimator/real_run.h"

#include <stdexcept>
#include <thread>
#include <utility>

#include "support/interruption.h"
#include "testbed/needs.h"
#include "testbed/placement.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

// A core policy that sizes one list of cores by a rule, and keeps a history of that size. It lasts
// for one real run. The runtime calls it while it runs, and the experiment reads the history
// afterwards.
class RulePolicy final : public CorePolicy {
 public:
  struct Change {
    Clock::time_point time;
    int held;
  };

  RulePolicy(int cores, Rule rule) : limit_(cores), rule_(std::move(rule)), cores_(cores) {}

  void start(CoreControl& control) override {
    if (control.maxCores() < limit_) {
      throw Unavailable("it takes " + std::to_string(limit_) +
                        " CPUs; widen the affinity and CPU quota");
    }
    control_ = &control;
  }

  const CoreList& getCores(ThreadClass) override { return cores_; }

  void coreAvailable(CoreId core) override {
    cores_.add(core);
    history_.push_back({Clock::now(), held()});
  }

  void coreUnavailable(CoreId core) override {
    cores_.remove(core);
    history_.push_back({Clock::now(), held()});
  }

  void tick() override {
    Statistics total;
    for (CoreId core = 1; core <= limit_; ++core) total += control_->statistics(core);
    const Statistics recent = total - std::exchange(lastTotal_, total);
    const auto now = Clock::now();
    const auto interval = now - std::exchange(lastTick_, now);
    control_->setRequestedCores(
        rule_({.interval = interval,
               .cores = held(),
               .utilization = recent.utilization() * (Seconds(recent.totalTime) / interval),
               .loadFactor = recent.loadFactor()}));
  }

  // Only once the runtime has stopped.
  const std::vector<Change>& history() const { return history_; }

 private:
  int held() const { return static_cast<int>(cores_.size()); }

  const int limit_;
  Rule rule_;
  CoreList cores_;
  CoreControl* control_ = nullptr;
  Statistics lastTotal_;
  Clock::time_point lastTick_ = Clock::now();
  std::vector<Change> history_;
};

struct Job {
  Request request;
  Clock::time_point end;
};

void serve(Job& job) {
  const auto until = Clock::now() + job.request.service;
  do {
    job.end = Clock::now();
  } while (job.end < until);
}

}  // namespace

Outcome runForReal(const Scenario& scenario, Rule rule) {
  std::vector<Job> jobs;
  for (Requests requests(scenario); const auto request = requests.next();) {
    jobs.push_back({*request});
  }

  const auto policy = std::make_shared<RulePolicy>(scenario.cores, std::move(rule));
  Clock::time_point start;
  {
    const Runtime runtime(
        {.socket = "none", .minCores = 1, .maxCores = scenario.cores, .policy = policy});
    // The priority is raised only now, because the runtime's threads would have inherited it.
    const ScopedPlacement urgent({.realTimePriority = kLoadPriority});
    start = Clock::now();
    for (Job& job : jobs) {
      throwIfInterrupted();
      std::this_thread::sleep_until(start + job.request.arrival);
      createThreadOrWait([&job] { serve(job); });
    }
    std::this_thread::sleep_until(start + durationOf(scenario.trace.load));
  }

  Recorder recorder(scenario.trace);
  for (const Job& job : jobs) recorder.requestEnded(job.request.arrival, job.end - start);
  for (const auto& [time, held] : policy->history()) recorder.coresChanged(held, time - start);
  return recorder.outcome();
}

}  // namespace weft::bench
