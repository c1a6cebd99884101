#include "cores/core_manager.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <string>

#include "arbiter/protected_thread.h"
#include "cores/cpu_location.h"
#include "os/signal_stack.h"
#include "support/cpu_list.h"
#include "support/error.h"
#include "support/refusals.h"
#include "support/time_slice.h"

namespace weft::detail {
namespace {

void prepareKernelThread(const std::string& name) {
  ::pthread_setname_np(::pthread_self(), name.c_str());
  // By default the kernel may end a sleep 50 us late.
  ::prctl(PR_SET_TIMERSLACK, 1000);
}

}  // namespace

CoreManager::CoreManager(std::span<const std::unique_ptr<Core>> cores, CoreTable& table,
                         Placer& placer, ActivityGate& activity, CorePolicy& policy,
                         arbiter::CoreSource& source, const Config& config,
                         const RunOptions& options)
    : cores_(cores),
      table_(table),
      placer_(placer),
      activity_(activity),
      policy_(policy),
      source_(source),
      minCores_(std::min(config.minCores, maxCores())),
      priority_(config.priority),
      mode_(config.mode == Mode::kDedicated && config.lend ? Mode::kLend : config.mode),
      options_(options),
      grants_(maxCores() + 1) {
  request_.lend = sent_.lend = mode_ != Mode::kDedicated;
  for (int index = placer.classes().exclusiveClasses(); index-- > 0;) {
    freeClasses_.push_back(kFirstExclusiveClass + index);
  }
  threads_.reserve(cores_.size());
  takenClasses_.reserve(freeClasses_.size());
  try {
    setRequestedCores(minCores_);
    policy_.start(*this);
    for (const auto& core : cores_) {
      if (!core->dispatcher().isGrantable()) core->open();
      const auto serve = core->dispatcher().isGrantable() ? &CoreManager::serveGranted
                                                          : &CoreManager::serveUnmanaged;
      threads_.push_back(support::startThread(serve, this, std::ref(*core)));
    }
  } catch (...) {
    stop();
    throw;
  }
}

CoreManager::~CoreManager() { stop(); }

void CoreManager::stop() {
  source_.shutdown();
  for (const auto& core : cores_) core->stop();
  for (std::thread& thread : threads_) thread.join();
}

void CoreManager::serveUnmanaged(Core& core) {
  prepareKernelThread(core.dispatcher().isShared() ? "weft-shared" : "weft-background");
  if (core.dispatcher().isShared()) {
    // A light load then need not wait for a batch job's slice to end.
    if (options_.tunesScheduler) support::askForShortSlices();
    if (mode_ == Mode::kAuto) arbiter::protectCallingThread(source_);
  } else if (options_.tunesScheduler) {
    // It then preempts nothing when it wakes.
    const sched_param none{};
    ::sched_setscheduler(0, SCHED_BATCH, &none);
  }
  std::optional<SignalStack> signalStack;
  if (options_.catchesOverflows) signalStack.emplace();
  core.serve(nullptr, Idling::kSleep);
  core.close();
}

void CoreManager::serveGranted(Core& core) {
  prepareKernelThread("weft-core-" + std::to_string(core.dispatcher().id()));
  std::optional<SignalStack> signalStack;
  if (options_.catchesOverflows) signalStack.emplace();
  while (const auto grant = source_.blockUntilCoreAvailable()) {
    core.open();
    activity_.addHeldCores(1);
    {
      const std::lock_guard lock(mutex_);
      grants_[core.dispatcher().id()] = *grant;
      ++heldCores_;
      arrive(core.dispatcher());
    }
    // The arbiter may dedicate a core that was asked for as a loan.
    const Idling whenLent = mode_ == Mode::kAuto ? Idling::kAdapt : Idling::kSleep;
    const Idling otherwise = grant->exclusive ? Idling::kPoll : Idling::kPollIfAlone;
    // A core that is tied to no CPU is an ordinary thread, which competes as the shared core does.
    if (grant->cpu < 0 && options_.tunesScheduler) support::askForShortSlices();
    core.serve(&source_, grant->lent ? whenLent : otherwise);
    {
      const std::lock_guard lock(mutex_);
      --heldCores_;
      depart(core.dispatcher());
      giveCoresToExclusiveThreads();
    }
    core.close();
    activity_.addHeldCores(-1);
  }
}

// Gives a core that has no role to an exclusive thread that lacks one, or else to the policy.
void CoreManager::arrive(Dispatcher& core) {
  core.slots().open();
  for (const ThreadClass exclusiveClass : takenClasses_) {
    CoreList& cores = placer_.classes().exclusiveCore(exclusiveClass);
    if (cores.size() != 0) continue;
    table_.setRole(core, CoreRole::kExclusive);
    source_.keepCore(grants_[core.id()], true);
    return cores.add(core.id());
  }
  table_.setRole(core, CoreRole::kServing);
  policy_.coreAvailable(core.id());
}

void CoreManager::depart(Dispatcher& core) {
  if (core.role() == CoreRole::kExclusive) {
    for (const ThreadClass exclusiveClass : takenClasses_)
      placer_.classes().exclusiveCore(exclusiveClass).remove(core.id());
    source_.keepCore(grants_[core.id()], false);
  } else {
    policy_.coreUnavailable(core.id());
  }
  table_.setRole(core, CoreRole::kAbsent);
}

// Takes the policy's least loaded cores for the exclusive threads that have none.
void CoreManager::giveCoresToExclusiveThreads() {
  for (const ThreadClass exclusiveClass : takenClasses_) {
    if (placer_.classes().exclusiveCore(exclusiveClass).size() != 0) continue;
    Dispatcher* best = nullptr;
    for (Dispatcher* core : table_.all()) {
      if (!core->belongsToPolicy()) continue;
      if (best == nullptr || threadsOnCore(core->id()) < threadsOnCore(best->id())) {
        best = core;
      }
    }
    if (best == nullptr) return;
    depart(*best);
    arrive(*best);
    best->requestMigration();
  }
}

std::optional<ThreadClass> CoreManager::reserve() {
  const std::lock_guard lock(mutex_);
  if (freeClasses_.empty()) return std::nullopt;
  takenClasses_.push_back(freeClasses_.back());
  freeClasses_.pop_back();
  sendRequest();
  giveCoresToExclusiveThreads();
  return takenClasses_.back();
}

bool CoreManager::prepare(ThreadClass exclusiveClass) {
  const std::lock_guard lock(mutex_);
  CoreList& cores = placer_.classes().exclusiveCore(exclusiveClass);
  if (cores.size() == 0) return false;
  Dispatcher& busy = table_[cores[0]];
  if (busy.slots().state().count() == 0) return true;
  for (Dispatcher* core : table_.all()) {
    if (!core->belongsToPolicy() || threadsOnCore(core->id()) != 0) continue;
    depart(busy);
    depart(*core);
    arrive(*core);
    arrive(busy);
    break;
  }
  return false;
}

void CoreManager::release(ThreadClass exclusiveClass) {
  const std::lock_guard lock(mutex_);
  const CoreList& cores = placer_.classes().exclusiveCore(exclusiveClass);
  Dispatcher* const core = cores.size() != 0 ? &table_[cores[0]] : nullptr;
  if (core != nullptr) depart(*core);
  // This comes between depart() and arrive(), so that the core leaves this class's list and is not
  // given straight back to it.
  std::erase(takenClasses_, exclusiveClass);
  if (core != nullptr) arrive(*core);
  freeClasses_.push_back(exclusiveClass);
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
    const Statistics totals = table_[id].meter().read(now);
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

Dispatcher& CoreManager::policyCore(CoreId id) const {
  WEFT_CHECK(id >= 1 && id <= maxCores() && table_[id].belongsToPolicy(),
             "the core policy acted on a core that is not available to it");
  return table_[id];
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
  table_.setRole(policyCore(core), CoreRole::kServing);
}

void CoreManager::idleCore(CoreId core) {
  disableCreationsOnCore(core);
  table_.setRole(policyCore(core), CoreRole::kIdled);
}

void CoreManager::watchLatency(LatencySource source, std::chrono::nanoseconds target) {
  placer_.latencyWatch().set(source, target);
}

}  // namespace weft::detail
