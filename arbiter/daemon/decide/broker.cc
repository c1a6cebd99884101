#include "daemon/decide/broker.h"

#include <map>
#include <numeric>
#include <utility>

#include "daemon/decide/shortfall.h"
#include "support/error.h"

namespace weft::arbiter {
namespace {

constexpr std::chrono::milliseconds kRetryPause(250);

std::int64_t sumOf(const CoreRequest& request) {
  const auto& asked = request.coresByPriority;
  return std::accumulate(asked.begin(), asked.end(), std::int64_t{0});
}

// Leaves `request` with no priority better than `bestPriority`, and no more than `most` cores.
void limit(CoreRequest& request, int bestPriority, std::uint32_t most) {
  if (bestPriority == 0 && std::cmp_less_equal(sumOf(request), most)) return;
  const auto asked = std::exchange(request.coresByPriority, {});
  for (int priority = 0; priority < kPriorities; ++priority) {
    const std::uint32_t cores = std::min(asked[priority], most);
    request.coresByPriority[std::max(priority, bestPriority)] += cores;
    most -= cores;
  }
}

std::optional<int> bestPriorityOf(const CoreRequest& request) {
  for (int priority = 0; priority < kPriorities; ++priority) {
    if (request.coresByPriority[priority] > 0) return priority;
  }
  return std::nullopt;
}

// The cores of `request` and `more`, as far as an int goes.
int totalOf(const CoreRequest& request, std::int64_t more = 0) {
  return static_cast<int>(
      std::min<std::int64_t>(sumOf(request) + more, std::numeric_limits<int>::max()));
}

}  // namespace

Broker::Broker(std::function<void(const CpuList&)> setUnmanaged)
    : setUnmanaged_(std::move(setUnmanaged)) {}

void Broker::setMachine(const Topology& topology, const CpuList& usable, const CpuList& reserved) {
  const CpuList grantable = without(usable, reserved);
  WEFT_CHECK(grantable.size() < usable.size(), "one core must stay unmanaged");
  allocator_.emplace(topology, grantable);
  usable_ = usable;
  grantable_ = static_cast<int>(grantable.size());

  std::map<int, CpuList> physicalCores;
  for (const Cpu& cpu : topology) physicalCores[cpu.core].push_back(cpu.id);
  cores_.resize(std::max<std::size_t>(cores_.size(), usable.back() + 1));
  for (const Cpu& cpu : topology) {
    cores_.resize(std::max<std::size_t>(cores_.size(), cpu.id + 1));
    cores_[cpu.id].siblings = physicalCores[cpu.core];
  }

  unmanaged_.clear();
  std::vector<Thread*> displaced;
  for (int cpu = 0; cpu < std::ssize(cores_); ++cpu) {
    Core& core = cores_[cpu];
    if (!contains(grantable, cpu)) {
      if (core.holder != nullptr) {
        displaced.push_back(core.holder);
        vacate(core, TimePoint{});
      }
      core.managed = false;
      core.deadline = kNever;
    }
    if (contains(usable, cpu) && !core.managed) unmanaged_.push_back(cpu);
  }
  endGrants();
  setUnmanaged_(unmanaged_);
  for (Thread* thread : displaced) {
    thread->askToRelease();
    thread->preempt();
  }
  stale_ = true;
}

void Broker::addApp(App& app) {
  app.index_ = static_cast<int>(apps_.size());
  apps_.push_back(&app);
  numberAccountOf(app);
  numberGroup(app.group_);
  stale_ = true;
}

void Broker::setGroup(App& app, std::uint64_t group, int maxCores) {
  stale_ |= std::exchange(app.groupLimit_, maxCores) != maxCores;
  const std::uint64_t earlier = std::exchange(app.group_, group);
  if (earlier == group) return;
  app.firstOfGroup_ = Demand::kAlone;
  numberGroup(earlier);
  numberGroup(group);
  stale_ = true;
}

// An account is numbered after its first application, and so is a group.
void Broker::numberAccountOf(const App& app) {
  const App* first = nullptr;
  for (App* other : apps_) {
    if (other->user != app.user) continue;
    if (first == nullptr) first = other;
    other->account_ = first->index_;
  }
}

void Broker::numberGroup(std::uint64_t group) {
  if (group == 0) return;
  const App* first = nullptr;
  for (App* app : apps_) {
    if (app->group_ != group) continue;
    if (first == nullptr) first = app;
    app->firstOfGroup_ = first->index_;
  }
}

void Broker::removeApp(App& app) {
  WEFT_CHECK(app.holding_ == 0 && app.waiting_.empty(), "an application left threads behind");
  const auto closeGap = [removed = app.index_](int& index) { index -= index > removed ? 1 : 0; };
  for (Assignment& assignment : plan_) {
    if (assignment.app == app.index_) assignment = {};
    closeGap(assignment.app);
  }
  std::erase(apps_, &app);
  for (App* other : apps_) {
    closeGap(other->index_);
    closeGap(other->account_);
    closeGap(other->firstOfGroup_);
  }
  numberAccountOf(app);
  numberGroup(app.group_);
  stale_ = true;
}

void Broker::threadBlocked(App& app, Thread& thread, TimePoint now) {
  // Giving up a core leaves the number of usable threads, and so the plan, as it is.
  stale_ |= thread.cpu_ < 0;
  detach(thread, now);
  toMoveToReserved_.push_back(&thread);
  thread.app_ = &app;
  app.waiting_.push_back(&thread);
}

void Broker::removeThread(Thread& thread, TimePoint now) {
  detach(thread, now);
  endGrants();
  thread.moveToReserved();
  stale_ = true;
}

void Broker::detach(Thread& thread, TimePoint now) {
  if (thread.cpu_ >= 0) {
    vacate(cores_[thread.cpu_], now);
  } else {
    for (Core& core : cores_) {
      if (core.nextHolder == &thread) core.nextHolder = nullptr;
    }
  }
  if (thread.app_ != nullptr) std::erase(thread.app_->waiting_, &thread);
  std::erase(failed_, &thread);
  std::erase(toMoveToReserved_, &thread);
}

void Broker::vacate(Core& core, TimePoint now) {
  Thread& thread = *std::exchange(core.holder, nullptr);
  // Changing a thread's priority is slow, so it waits until the next holder has been woken, unless
  // the core is lent: the application's other threads must leave that one first.
  toEnd_.push_back(&thread);
  if (core.lent) endGrants();
  core.lent = core.kept = false;
  thread.cpu_ = -1;
  --thread.app_->holding_;
  if (core.deadline != kNever) --thread.app_->releasing_;
  core.deadline = core.managed ? now + timeouts_.giveBack : kNever;
}

void Broker::endGrants() {
  for (Thread* thread : toEnd_) thread->endGrant();
  toEnd_.clear();
}

void Broker::keepCore(Thread& thread, bool keep) {
  if (thread.cpu_ < 0) return;
  cores_[thread.cpu_].kept = keep;
  stale_ = true;
}

void Broker::setBusy(Thread& thread, bool busy) {
  if (thread.cpu_ < 0) return;
  Core& core = cores_[thread.cpu_];
  // A core that is wanted back is not worth lending again.
  if (!core.lent || core.managed == busy || (!busy && core.deadline != kNever)) return;
  core.managed = busy;
  if (busy) thread.setEmptied(true);
  publishUnmanaged();
  if (!busy) thread.setEmptied(false);
}

void Broker::stopLending(App& app) { stale_ |= !std::exchange(app.realTimeRefused_, true); }

// Lending would share the physical core with the unmanaged work.
bool Broker::lends(const App& app) {
  return app.request.lend && !app.request.noSharedCores && !app.realTimeRefused_;
}

TimePoint Broker::settle(TimePoint now) {
  if (now >= retryAt_) {
    for (Thread* thread : std::exchange(failed_, {})) thread->app_->waiting_.push_back(thread);
    retryAt_ = kNever;
    stale_ = true;
  }
  // A preemption or a failed grant takes a thread out of use, which changes the plan.
  do {
    if (std::exchange(stale_, false)) reallocate();
    reclaim(now);
    if (stale_) continue;
    updateUnmanaged(now);
    handOut(now);
  } while (stale_);
  endGrants();
  for (Thread* thread : toMoveToReserved_) {
    if (thread->cpu_ < 0) thread->moveToReserved();
  }
  toMoveToReserved_.clear();
  for (Thread* thread : toComplete_) {
    if (thread->cpu_ >= 0) thread->completeGrant();
  }
  toComplete_.clear();
  if (handOverBegan_ != TimePoint{}) prepareNextHolders();
  keepTime(now);

  TimePoint next = retryAt_;
  for (const Core& core : cores_) next = std::min(next, core.deadline);
  return next;
}

// What the last settle() left has held until now.
void Broker::keepTime(TimePoint now) {
  const Duration elapsed = std::max(now - settledAt_, Duration{});
  settledAt_ += elapsed;
  for (App* app : apps_) {
    if (app->wasShort_) app->tally.timeShort += elapsed;
    app->wasShort_ = app->holding_ < totalOf(app->request);
  }
  timeUnheld_ += unheld_ * elapsed;
  unheld_ = static_cast<int>(
      std::ranges::count_if(unmanaged_, [&](int cpu) { return cores_[cpu].holder == nullptr; }));
}

// The daemon shares its CPU, so other work has often emptied the caches since the last decision.
// These records lie all over the heap, and fetching them side by side lets the misses overlap.
void Broker::prefetchRecords() const {
  constexpr std::size_t kCacheLine = 64;
  for (const App* app : apps_) {
    for (std::size_t offset = 0; offset < sizeof(App) + kCacheLine - 1; offset += kCacheLine) {
      __builtin_prefetch(reinterpret_cast<const char*>(app) + std::min(offset, sizeof(App) - 1));
    }
  }
  for (const Core& core : cores_) {
    if (core.holder != nullptr) __builtin_prefetch(static_cast<const void*>(&core.holder->app_));
  }
  for (const App* app : apps_) {
    if (!app->request.coresByNode.empty()) __builtin_prefetch(app->request.coresByNode.data());
  }
}

void Broker::reallocate() {
  prefetchRecords();
  for (Core& core : cores_) {
    Thread* nextHolder = std::exchange(core.nextHolder, nullptr);
    if (nextHolder == nullptr) continue;
    nextHolder->app_->waiting_.push_back(nextHolder);
    toMoveToReserved_.push_back(nextHolder);
  }
  // The demands are overwritten in place, so that their vectors need no new memory.
  demands_.resize(apps_.size());
  for (App* app : apps_) {
    if (const auto best = bestPriorityOf(app->request)) {
      app->priority_ = std::max(*best, app->rights.bestPriority);
    }
    // The request is cut down to the application's threads, because a further core would stand
    // empty.
    const auto threads = static_cast<std::uint32_t>(app->waiting_.size() + app->holding_);
    Demand& demand = demands_[app->index_];
    demand.request = app->request;
    limit(demand.request, app->rights.bestPriority, threads);
    demand.account = app->account_;
    demand.accountLimit = app->rights.maxCores;
    demand.group = app->firstOfGroup_;
    demand.groupLimit = app->groupLimit_;
    demand.accountHasOneTurn = app->user >= kFirstAllocationAccount;
    demand.kept.clear();
  }
  for (const int cpu : usable_) {
    if (cores_[cpu].kept) demands_[cores_[cpu].holder->app_->index_].kept.push_back(cpu);
  }
  allocator_->allocate(demands_, plan_);
  plan_.resize(cores_.size());
}

void Broker::reclaim(TimePoint now) {
  handOverBegan_ = {};
  for (std::size_t cpu = 0; cpu < cores_.size(); ++cpu) {
    Core& core = cores_[cpu];
    if (core.holder == nullptr) continue;
    Thread& thread = *core.holder;
    const Assignment& planned = plan_[cpu];
    if (now >= core.deadline) {
      // The thread gets no other core until it blocks, so it never holds one without knowing.
      vacate(core, now);
      endGrants();
      thread.preempt();
      ++forcedReleases_;
      ++thread.app_->tally.forcedReleases;
      stale_ = true;
    } else if (core.deadline == kNever &&
               (planned.app == Assignment::kNobody || planned.idle ||
                apps_[planned.app] != thread.app_ || core.lent != lends(*thread.app_))) {
      thread.askToRelease();
      ++thread.app_->releasing_;
      core.deadline = now + timeouts_.release;
    }
    if (core.holder != nullptr && core.deadline != kNever && planned.app != Assignment::kNobody) {
      handOverBegan_ = std::max(handOverBegan_, core.deadline - timeouts_.release);
    }
  }
}

void Broker::updateUnmanaged(TimePoint now) {
  bool changed = false;
  for (const int cpu : usable_) {
    Core& core = cores_[cpu];
    if (core.holder != nullptr) continue;
    if (plan_[cpu].app != Assignment::kNobody && !lends(*apps_[plan_[cpu].app])) {
      core.deadline = kNever;
      if (std::exchange(core.managed, true)) continue;
      changed = true;
      wakeNextHolderEarly(cpu);
    } else if (core.managed) {
      if (core.deadline == kNever) core.deadline = now + timeouts_.giveBack;
      if (now < core.deadline) continue;
      core.managed = false;
      core.deadline = kNever;
      changed = true;
    }
  }
  if (changed) publishUnmanaged();
}

void Broker::publishUnmanaged() {
  unmanaged_.clear();
  for (const int cpu : usable_) {
    if (!cores_[cpu].managed) unmanaged_.push_back(cpu);
  }
  setUnmanaged_(unmanaged_);
}

// The plan meets every constraint, but cores change hands one by one, and each step must meet them
// too.
bool Broker::mayRunOn(const App& app, const Core& core) const {
  if (app.releasing_ > 0 && app.request.singleNUMAOnly) return false;
  return std::none_of(core.siblings.begin(), core.siblings.end(), [&](int sibling) {
    if (app.request.noSharedCores && !cores_[sibling].managed) return true;
    const Thread* other = cores_[sibling].holder;
    return other != nullptr && other->app_ != &app &&
           (app.request.noSharedCores || other->app_->request.noSharedCores);
  });
}

// The thread that slept last has the warmest cache.
Broker::Thread& Broker::takeWaiting(App& app) {
  Thread& thread = *app.waiting_.back();
  app.waiting_.pop_back();
  return thread;
}

// An idle CPU takes about as long to wake as the unmanaged set takes to shrink, so the broker
// starts the one before it does the other.
void Broker::wakeNextHolderEarly(int cpu) {
  Core& core = cores_[cpu];
  App& app = *apps_[plan_[cpu].app];
  if (core.nextHolder != nullptr || plan_[cpu].idle || app.waiting_.empty() || !mayRunOn(app, core))
    return;
  core.nextHolder = &takeWaiting(app);
  core.nextHolder->prepare(cpu);
  core.nextHolder->wakeEarly();
}

void Broker::prepareNextHolders() {
  for (const int cpu : usable_) {
    Core& core = cores_[cpu];
    const Assignment& planned = plan_[cpu];
    if (core.holder == nullptr || core.nextHolder != nullptr) continue;
    if (planned.app == Assignment::kNobody || planned.idle) continue;
    App& app = *apps_[planned.app];
    if (&app == core.holder->app_ || app.waiting_.empty()) continue;
    core.nextHolder = &takeWaiting(app);
    core.nextHolder->prepare(cpu);
  }
}

// The plan keeps to the limit, but the account may still hold cores that it has been asked for.
bool Broker::mayHoldAnother(const App& app) {
  if (app.rights.maxCores >= grantable_) return true;
  if (heldByAccount_.empty()) {
    heldByAccount_.resize(apps_.size());
    for (const App* other : apps_) heldByAccount_[other->account_] += other->holding_;
  }
  return heldByAccount_[app.account_] < app.rights.maxCores;
}

void Broker::handOut(TimePoint now) {
  heldByAccount_.clear();
  for (const int cpu : usable_) {
    Core& core = cores_[cpu];
    const Assignment& planned = plan_[cpu];
    if (core.holder != nullptr || planned.app == Assignment::kNobody || planned.idle) continue;
    App& app = *apps_[planned.app];
    if ((core.nextHolder == nullptr && app.waiting_.empty()) || !mayRunOn(app, core)) continue;
    if (!mayHoldAnother(app)) continue;
    Thread& thread =
        core.nextHolder != nullptr ? *std::exchange(core.nextHolder, nullptr) : takeWaiting(app);
    const bool lent = lends(app);
    // A lent core needs its protection at once, and a thread has one grant at a time.
    if (lent || std::ranges::count(toEnd_, &thread) > 0) endGrants();
    const auto outcome = thread.grant(cpu, lent);
    if (outcome == Thread::Outcome::kGranted) {
      core.holder = &thread;
      toComplete_.push_back(&thread);
      thread.cpu_ = cpu;
      ++app.holding_;
      if (!heldByAccount_.empty()) ++heldByAccount_[app.account_];
      ++grants_;
      ++app.tally.grants;
      core.lent = lent;
      core.deadline = kNever;
      if (lent && std::exchange(core.managed, false)) publishUnmanaged();
    } else if (outcome == Thread::Outcome::kRealTimeRefused) {
      app.realTimeRefused_ = true;
      app.waiting_.push_back(&thread);
      // The rest of this pass would grant it cores that have not been emptied.
      stale_ = true;
      return;
    } else {
      failed_.push_back(&thread);
      retryAt_ = now + kRetryPause;
      stale_ = true;
    }
  }
}

bool Broker::managesAnyCore() const {
  return std::ranges::any_of(cores_, [](const Core& core) { return core.managed || core.lent; });
}

CpuList Broker::coresOf(const App& app) const {
  CpuList cpus;
  for (const int cpu : usable_) {
    if (cores_[cpu].holder != nullptr && cores_[cpu].holder->app_ == &app) cpus.push_back(cpu);
  }
  return cpus;
}

AppStatus Broker::statusOf(const App& app, int coresBeyondRequest) const {
  WEFT_CHECK(demands_.size() == apps_.size(), "the broker has not settled");
  const CpuList cpus = coresOf(app);
  const Standing standing{.held = app.holding_,
                          .requested = totalOf(app.request),
                          .demand = totalOf(app.request, coresBeyondRequest)};
  return {.cpus = cpus,
          .requestedCores = standing.requested,
          .lentCpus = common(cpus, unmanaged_),
          .demandCores = standing.demand,
          .priority = app.priority_,
          .grants = app.tally.grants,
          .forcedReleases = app.tally.forcedReleases,
          .shortfall = explainShortfall(demands_, plan_, grantable_, app.index_, standing),
          .shortNanoseconds = nanosecondsOf(app.tally.timeShort)};
}

}  // namespace weft::arbiter
