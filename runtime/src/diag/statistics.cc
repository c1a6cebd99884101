#include "weft/statistics.h"

#include <stdexcept>
#include <string>

#include "sched/scheduler_ref.h"

namespace weft {
namespace {

void addScaled(Statistics& to, const Statistics& from, int sign) {
  for (const auto time :
       {&Statistics::totalTime, &Statistics::idleTime, &Statistics::weightedLoadedTime}) {
    to.*time += sign * from.*time;
  }
  for (const auto count :
       {&Statistics::threadsCreated, &Statistics::threadsCompleted, &Statistics::contendedCreations,
        &Statistics::threadsRun, &Statistics::passes, &Statistics::threadsTakenOver,
        &Statistics::coreIncrements, &Statistics::coreDecrements, &Statistics::latencySamples,
        &Statistics::latenciesOverTarget}) {
    to.*count += sign * from.*count;
  }
}

}  // namespace

Statistics& Statistics::operator+=(const Statistics& other) {
  addScaled(*this, other, 1);
  return *this;
}

Statistics Statistics::operator-(const Statistics& earlier) const {
  Statistics difference = *this;
  addScaled(difference, earlier, -1);
  return difference;
}

Statistics statistics() {
  const detail::SchedulerRef reference;
  const detail::Scheduler& scheduler = reference.require();
  Statistics sum;
  for (const auto& core : scheduler.cores()) sum += scheduler.statistics(core->id());
  return sum;
}

Statistics statistics(std::span<const CoreId> cores) {
  const detail::SchedulerRef reference;
  const detail::Scheduler& scheduler = reference.require();
  Statistics sum;
  for (const CoreId id : cores) {
    if (id != kBackgroundCore && (id < 0 || id > scheduler.maxCores())) {
      throw std::out_of_range("there is no core " + std::to_string(id) + "; see heldCores()");
    }
    sum += scheduler.statistics(id);
  }
  return sum;
}

std::vector<CoreId> heldCores() {
  const detail::SchedulerRef reference;
  std::vector<CoreId> held;
  for (const auto& core : reference.require().cores()) {
    if (core->role() != detail::Core::Role::kAbsent) held.push_back(core->id());
  }
  return held;
}

CoreId currentCore() noexcept {
  const detail::Core* core = detail::Core::current();
  return core != nullptr ? core->id() : kNoCore;
}

void reportLatency(std::chrono::nanoseconds latency) noexcept {
  const detail::SchedulerRef reference;
  detail::Scheduler* const scheduler = reference.get();
  if (scheduler == nullptr || !scheduler->latencyWatch().watches(LatencySource::kReported)) return;
  // A policy sees only its own cores and the shared one.
  detail::Core* const own = reference.core();
  detail::Core& core = own != nullptr && own->isThePolicys() ? *own : scheduler->sharedCore();
  core.meter().countLatency(scheduler->latencyWatch().isOver(latency));
}

}  // namespace weft
