#include "cores/core_manager.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <string>

#include "cores/cpu_location.h"
#include "diag/overflow_handler.h"
#include "support/cpu_list.h"
#include "support/error.h"
#include "support/time_slice.h"

namespace weft::detail {
namespace {

void prepareKernelThread(const std::string& name) {
  ::pthread_setname_np(::pthread_self(), name.c_str());
  // By default the kernel may end a sleep 50 us late.
  ::prctl(PR_SET_TIMERSLACK, 1000);
}

}  // namespace

CoreManager::CoreManager(Scheduler& scheduler, CorePolicy& policy, arbiter::CoreSource& source,
                         const Config& config)
    : scheduler_(scheduler),
      policy_(policy),
      source_(source),
      minCores_(std::min(config.minCores, maxCores())),
      priority_(config.priority),
      grants_(maxCores() + 1) {
  request_.lend = sent_.lend = config.lend;
  for (int seat = scheduler.classes().seatCount(); seat-- > 0;) {
    freeSeats_.push_back(kFirstSeat + seat);
  }
  takenSeats_.reserve(freeSeats_.size());
  scheduler_.setManager(*this);
  try {
    setRequestedCores(minCores_);
    policy_.start(*this);
    for (const auto& core : scheduler_.cores()) {
      if (!core->isDedicated()) core->open();
      const auto serve =
          core->isDedicated() ? &CoreManager::serveDedicated : &CoreManager::serveUnmanaged;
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
  for (const auto& core : scheduler_.cores()) core->stop();
  for (std::thread& thread : threads_) thread.join();
}

void CoreManager::serveUnmanaged(Core& core) {
  prepareKernelThread(core.isShared() ? "weft-shared" : "weft-background");
  if (core.isShared()) {
    // A light load then need not wait for a batch job's slice to end.
    support::askForShortSlices();
  } else {
    // It then preempts nothing when it wakes.
    const sched_param none{};
    ::sched_setscheduler(0, SCHED_BATCH, &none);
  }
  const SignalStack signalStack;
  core.serve(nullptr, true);
  core.close();
}

void CoreManager::serveDedicated(Core& core) {
  prepareKernelThread("weft-core-" + std::to_string(core.id()));
  const SignalStack signalStack;
  while (const auto grant = source_.blockUntilCoreAvailable()) {
    core.open();
    scheduler_.addHeldCores(1);
    {
      const std::lock_guard lock(mutex_);
      grants_[core.id()] = *grant;
      ++heldCores_;
      arrive(core);
    }
    core.serve(&source_, grant->lent);
    {
      const std::lock_guard lock(mutex_);
      --heldCores_;
      depart(core);
      seatThreads();
    }
    core.close();
    scheduler_.addHeldCores(-1);
  }
}

// Gives a core that has no role to an exclusive thread that lacks one, or else to the policy.
void CoreManager::arrive(Core& core) {
  core.slots().open();
  for (const ThreadClass seat : takenSeats_) {
    CoreList& cores = scheduler_.classes().seat(seat);
    if (cores.size() != 0) continue;
    scheduler_.setRole(core, Core::Role::kExclusive);
    source_.keepCore(grants_[core.id()], true);
    return cores.add(core.id());
  }
  scheduler_.setRole(core, Core::Role::kServing);
  policy_.coreAvailable(core.id());
}

void CoreManager::depart(Core& core) {
  if (core.role() == Core::Role::kExclusive) {
    for (const ThreadClass seat : takenSeats_) scheduler_.classes().seat(seat).remove(core.id());
    source_.keepCore(grants_[core.id()], false);
  } else {
    policy_.coreUnavailable(core.id());
  }
  scheduler_.setRole(core, Core::Role::kAbsent);
}

// Takes the policy's least loaded cores for the exclusive threads that have none.
void CoreManager::seatThreads() {
  for (const ThreadClass seat : takenSeats_) {
    if (scheduler_.classes().seat(seat).size() != 0) continue;
    Core* best = nullptr;
    for (const auto& core : scheduler_.cores()) {
      if (!core->isThePolicys()) continue;
      if (best == nullptr || threadsOnCore(core->id()) < threadsOnCore(best->id())) {
        best = core.get();
      }
    }
    if (best == nullptr) return;
    depart(*best);
    arrive(*best);
    best->requestMigration();
  }
}

std::optional<ThreadClass> CoreManager::takeSeat() {
  const std::lock_guard lock(mutex_);
  if (freeSeats_.empty()) return std::nullopt;
  takenSeats_.push_back(freeSeats_.back());
  freeSeats_.pop_back();
  sendRequest();
  seatThreads();
  return takenSeats_.back();
}

bool CoreManager::prepareSeat(ThreadClass seat) {
  const std::lock_guard lock(mutex_);
  CoreList& cores = scheduler_.classes().seat(seat);
  if (cores.size() == 0) return false;
  Core& busy = scheduler_.core(cores[0]);
  if (busy.slots().state().count() == 0) return true;
  for (const auto& core : scheduler_.cores()) {
    if (!core->isThePolicys() || threadsOnCore(core->id()) != 0) continue;
    depart(busy);
    depart(*core);
    arrive(*core);
    arrive(busy);
    break;
  }
  return false;
}

void CoreManager::leaveSeat(ThreadClass seat) {
  const std::lock_guard lock(mutex_);
  const CoreList& cores = scheduler_.classes().seat(seat);
  Core* const core = cores.size() != 0 ? &scheduler_.core(cores[0]) : nullptr;
  if (core != nullptr) depart(*core);
  // Between the two, so that the core leaves this seat's list and does not come back to it.
  std::erase(takenSeats_, seat);
  if (core != nullptr) arrive(*core);
  freeSeats_.push_back(seat);
  sendRequest();
}

bool CoreManager::tickPolicy() {
  const std::lock_guard lock(mutex_);
  policy_.tick();
  reportLoad();
  return std::min(policyWants_, maxCores()) > minCores_;
}

// Reading a core's meter costs that core a cache miss, so it is done seldom while any is held.
// With none held, this tick may be the last before a long sleep.
void CoreManager::reportLoad() {
  constexpr std::chrono::milliseconds kInterval(100);
  const Time now = Clock::now();
  const int beyond = std::max(demand() - maxCores(), 0);
  if (heldCores_ > 0 && beyond == reported_.coresBeyondRequest && now < reportedAt_ + kInterval)
    return;

  reported_ = {.coresBeyondRequest = beyond};
  reportedAt_ = now;
  for (CoreId id = kSharedCore; id <= maxCores(); ++id) {
    const Statistics totals = scheduler_.core(id).meter().read(now);
    if (id != kSharedCore) reported_.heldTime += totals.totalTime;
    reported_.busyTime += totals.totalTime - totals.idleTime;
    reported_.runnableTime += totals.weightedLoadedTime;
  }
  source_.reportLoad(reported_);
}

void CoreManager::setRequestedCores(int count, std::span<const int> countsByNode) {
  policyWants_ = std::clamp(count, minCores_, std::max(support::kCpuNumberLimit, minCores_));
  request_.coresByNode.clear();
  for (const int onNode : countsByNode) {
    request_.coresByNode.push_back(std::clamp(onNode, 0, std::min(policyWants_, maxCores())));
  }
  sendRequest();
}

void CoreManager::sendRequest() {
  request_.coresByPriority[priority_] = std::min(demand(), maxCores());
  if (request_ == sent_) return;
  sent_ = request_;
  source_.setRequestedCores(request_);
}

Core& CoreManager::policyCore(CoreId id) const {
  WEFT_CHECK(id >= 1 && id <= maxCores() && scheduler_.core(id).isThePolicys(),
             "the core policy acted on a core that is not available to it");
  return scheduler_.core(id);
}

int CoreManager::threadsOnCore(CoreId core) const {
  return policyCore(core).slots().state().count();
}

CoreLocation CoreManager::location(CoreId core) {
  const int cpu = grants_[policyCore(core).id()].cpu;
  if (!locations_.contains(cpu)) locations_[cpu] = locateCpu(cpu);
  return locations_[cpu];
}

void CoreManager::migrateThreadsFromCore(CoreId core) { policyCore(core).requestMigration(); }

void CoreManager::disableCreationsOnCore(CoreId core) { policyCore(core).slots().close(); }

void CoreManager::enableCreationsOnCore(CoreId core) {
  policyCore(core).slots().open();
  scheduler_.setRole(policyCore(core), Core::Role::kServing);
}

void CoreManager::idleCore(CoreId core) {
  disableCreationsOnCore(core);
  scheduler_.setRole(policyCore(core), Core::Role::kIdled);
}

void CoreManager::watchLatency(LatencySource source, std::chrono::nanoseconds target) {
  scheduler_.latencyWatch().set(source, target);
}

}  // namespace weft::detail
