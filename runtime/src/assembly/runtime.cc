#include "weft/runtime.h"

#include <pthread.h>

#include <algorithm>
#include <stdexcept>

#include "assembly/settings.h"
#include "cores/core_manager.h"
#include "cores/monitor.h"
#include "diag/overflow_handler.h"
#include "diag/tracer.h"
#include "io/blocking_calls.h"
#include "sched/scheduler_ref.h"
#include "sched/waiting.h"
#include "weft/policies.h"

namespace weft {
namespace {

std::atomic<bool> runtimeExists{false};

// The process's right to one runtime.
class SoleRuntime {
 public:
  SoleRuntime() {
    if (runtimeExists.exchange(true)) {
      throw std::logic_error("a Weft runtime is already running in this process; use that one");
    }
    detail::handleForks();
    [[maybe_unused]] static const int registered =
        ::pthread_atfork(nullptr, nullptr, [] { runtimeExists.store(false); });
  }
  ~SoleRuntime() { runtimeExists.store(false); }
};

}  // namespace

// In the order in which they start.
struct Runtime::Parts {
  explicit Parts(const Config& config)
      : policy(config.policy ? config.policy : makeDefaultPolicy()),
        source(detail::openCoreSource(config)),
        blockingCalls(config.maxBlockingCalls),
        scheduler(*policy, std::min(config.maxCores, source->maxCores()), config, blockingCalls),
        tracer(detail::Tracer::start(config, scheduler)),
        manager(scheduler, *policy, *source, config),
        monitor(scheduler, manager, config) {}

  const SoleRuntime sole;
  const unsigned epoch = detail::processEpoch.load();
  const detail::OverflowHandler overflowHandler;
  const std::shared_ptr<CorePolicy> policy;
  const std::shared_ptr<arbiter::CoreSource> source;
  detail::BlockingCalls blockingCalls;
  detail::Scheduler scheduler;
  const std::unique_ptr<detail::Tracer> tracer;
  detail::CoreManager manager;
  detail::Monitor monitor;
};

Runtime::Runtime(const Config& config) {
  detail::validate(config);
  parts_ = std::make_unique<Parts>(config);
  detail::SchedulerRef::publish(parts_->scheduler);
}

Runtime::~Runtime() {
  if (parts_->epoch != detail::processEpoch.load() || detail::keepsRuntimeAlive()) {
    [[maybe_unused]] const Parts* abandoned = parts_.release();
    return;
  }
  detail::SchedulerRef::withdraw(parts_->scheduler);
}

}  // namespace weft
