#include "weft/statistics.h"

#include <stdexcept>
#include <string>

#include "sched/run_ref.h"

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

// The caller must hold a RunRef that has found a run.
const detail::CoreTable& coreTable() { return detail::RunPart<detail::CoreTable>::get(); }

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
  const detail::RunRef run;
  const detail::Placer& placer = run.require();
  Statistics sum;
  for (const detail::Dispatcher* core : coreTable().all()) sum += placer.statistics(core->id());
  return sum;
}

Statistics statistics(std::span<const CoreId> cores) {
  const detail::RunRef run;
  const detail::Placer& placer = run.require();
  Statistics sum;
  for (const CoreId id : cores) {
    if (id != kBackgroundCore && (id < 0 || id > coreTable().maxCores())) {
      throw std::out_of_range("there is no core " + std::to_string(id) + "; see heldCores()");
    }
    sum += placer.statistics(id);
  }
  return sum;
}

std::vector<CoreId> heldCores() {
  const detail::RunRef run;
  run.require();
  std::vector<CoreId> held;
  for (const detail::Dispatcher* core : coreTable().all()) {
    if (core->role() != detail::CoreRole::kAbsent) held.push_back(core->id());
  }
  return held;
}

CoreId currentCore() noexcept {
  const detail::Dispatcher* core = detail::Dispatcher::current();
  return core != nullptr ? core->id() : kNoCore;
}

void reportLatency(std::chrono::nanoseconds latency) noexcept {
  const detail::RunRef run;
  detail::Placer* const placer = run.placer();
  if (placer == nullptr || !placer->latencyWatch().watches(LatencySource::kReported)) return;
  // A policy sees only its own cores and the shared one.
  detail::Dispatcher* const own = run.dispatcher();
  detail::Dispatcher& core = own != nullptr && own->belongsToPolicy() ? *own : coreTable().shared();
  core.meter().countLatency(placer->latencyWatch().isOver(latency));
}

}  // namespace weft
