#include "core_manager.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <string>

#include "overflow_handler.h"

namespace weft::detail {

CoreManager::CoreManager(Scheduler& scheduler, CorePolicy& policy, arbiter::CoreSource& source,
                         const Config& config)
    : scheduler_(scheduler),
      policy_(policy),
      source_(source),
      minCores_(std::min(config.minCores, maxCores())),
      priority_(config.priority) {
  try {
    setRequestedCores(minCores_);
    policy_.start(*this);
    scheduler_.sharedCore().open();
    for (const auto& core : scheduler_.cores()) {
      const auto serve =
          core->isShared() ? &CoreManager::serveShared : &CoreManager::serveDedicated;
      threads_.emplace_back(serve, this, std::ref(*core));
    }
  } catch (...) {
    stop();
    throw;
  }
}

CoreManager::~CoreManager() { stop(); }

void CoreManager::stop() {
  source_.shutdown();
  scheduler_.sharedCore().stop();
  scheduler_.poller().interrupt();
  for (std::thread& thread : threads_) thread.join();
}

void CoreManager::serveShared(Core& core) {
  ::pthread_setname_np(::pthread_self(), "weft-shared");
  // By default the kernel may end a sleep 50 us late.
  ::prctl(PR_SET_TIMERSLACK, 1000);
  const SignalStack signalStack;
  core.serve(nullptr);
  core.close();
}

void CoreManager::serveDedicated(Core& core) {
  ::pthread_setname_np(::pthread_self(), ("weft-core-" + std::to_string(core.id())).c_str());
  const SignalStack signalStack;
  while (source_.blockUntilCoreAvailable()) {
    core.open();
    {
      const std::lock_guard lock(policyMutex_);
      policy_.coreAvailable(core.id());
      core.setListed(true);
    }
    scheduler_.addHeldCores(1);

    core.serve(&source_);

    {
      const std::lock_guard lock(policyMutex_);
      core.setListed(false);
      policy_.coreUnavailable(core.id());
    }
    core.close();
    scheduler_.addHeldCores(-1);
  }
}

bool CoreManager::tickPolicy() {
  const std::lock_guard lock(policyMutex_);
  policy_.tick();
  return requested_ > minCores_;
}

void CoreManager::setRequestedCores(int count) {
  count = std::clamp(count, minCores_, maxCores());
  if (std::exchange(requested_, count) == count) return;
  arbiter::CoreRequest request;
  request.coresByPriority[priority_] = count;
  source_.setRequestedCores(request);
}

}  // namespace weft::detail
