#include "host/writes/second_core.h"

#include <atomic>
#include <utility>
#include <vector>

#include "host/writes/outbox.h"

namespace weft::host {
namespace {

using namespace std::chrono_literals;
using Duration = SecondCoreRule::Duration;

// A burst that is shorter than this earns no core.
constexpr Duration kDecisionInterval = 50ms;

// Shares of one CPU. The core is asked for above the first pair, and given back below either of the
// second. The gap covers what the hand-off itself costs.
constexpr double kFullWhenBusy = 0.9;
constexpr double kWorthItWhenSending = 0.2;
constexpr double kFitsWhenBusy = 0.75;
constexpr double kPointlessWhenSending = 0.1;

constinit std::atomic<bool> isSecondCoreHeld = false;

// See withSecondCore(). The runtime owns and calls it, as any CorePolicy.
class SecondCorePolicy final : public CorePolicy {
 public:
  SecondCorePolicy(std::shared_ptr<CorePolicy> policy, std::function<bool()> hasOneWorker)
      : policy_(std::move(policy)), hasOneWorker_(std::move(hasOneWorker)) {}

  void start(CoreControl& control) override {
    control_ = &control;
    cores_.reserve(control.maxCores());
    last_ = {.sending = timeSending()};
    policy_->start(control);
  }
  const CoreList& getCores(ThreadClass threadClass) override {
    if (!hasSecondCore()) return policy_->getCores(threadClass);
    return threadClass == kSenderClass ? sendersCore_ : workersCore_;
  }
  void coreAvailable(CoreId core) override {
    policy_->coreAvailable(core);
    cores_.push_back(core);
    publish();
  }
  void coreUnavailable(CoreId core) override {
    std::erase(cores_, core);
    publish();
    policy_->coreUnavailable(core);
  }

  void tick() override {
    publish();
    if (control_->maxCores() >= 2 && hasOneWorker_() && judge()) {
      control_->setRequestedCores(2);
    } else {
      policy_->tick();
    }
  }

 private:
  // Totals since the run began.
  struct Reading {
    Duration time{};
    Duration busy{};
    Duration sending{};
  };

  static Duration timeSending() {
    Duration total{};
    for (const Outbox* outbox = Outbox::first(); outbox != nullptr; outbox = outbox->next()) {
      total += outbox->timeSending();
    }
    return total;
  }

  bool judge() {
    Reading now{.sending = timeSending()};
    for (CoreId core = kSharedCore; core <= control_->maxCores(); ++core) {
      const Statistics totals = control_->statistics(core);
      // The shared core exists all the time.
      if (core == kSharedCore) now.time = totals.totalTime;
      now.busy += totals.totalTime - totals.idleTime;
    }
    const Reading last = std::exchange(last_, now);
    return rule_.update(now.time - last.time, now.busy - last.busy, now.sending - last.sending);
  }

  static void setOnly(CoreList& list, CoreId core) {
    if (list.contains(core)) return;
    list.add(core);
    if (list.size() > 1) list.remove(list[0]);
  }

  void publish() {
    const bool isHeld = cores_.size() >= 2 && hasOneWorker_();
    if (isHeld) {
      setOnly(workersCore_, cores_[0]);
      setOnly(sendersCore_, cores_[1]);
    }
    if (isHeld != hasSecondCore()) isSecondCoreHeld.store(isHeld);
  }

  const std::shared_ptr<CorePolicy> policy_;
  const std::function<bool()> hasOneWorker_;
  CoreControl* control_ = nullptr;
  SecondCoreRule rule_;
  Reading last_;
  // In the order of their arrival.
  std::vector<CoreId> cores_;
  // Each has one core, and room for that core's successor.
  CoreList workersCore_{2};
  CoreList sendersCore_{2};
};

}  // namespace

bool SecondCoreRule::update(Duration interval, Duration busy, Duration sending) {
  interval_ += interval;
  busy_ += busy;
  sending_ += sending;
  if (interval_ < kDecisionInterval) return isEarned_;
  isEarned_ = busy_ >= interval_ * (isEarned_ ? kFitsWhenBusy : kFullWhenBusy) &&
              sending_ >= interval_ * (isEarned_ ? kPointlessWhenSending : kWorthItWhenSending);
  interval_ = busy_ = sending_ = {};
  return isEarned_;
}

std::shared_ptr<CorePolicy> withSecondCore(std::shared_ptr<CorePolicy> policy,
                                           std::function<bool()> hasOneWorker) {
  return std::make_shared<SecondCorePolicy>(std::move(policy), std::move(hasOneWorker));
}

bool hasSecondCore() { return isSecondCoreHeld.load(std::memory_order_acquire); }

void forgetSecondCore() { isSecondCoreHeld = false; }

}  // namespace weft::host
