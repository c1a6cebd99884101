#include "cores/monitor.h"

#include <pthread.h>

#include <algorithm>

#include "support/refusals.h"
#include "support/time_slice.h"

namespace weft::detail {
namespace {

// Whether timers and the shared set are among the core's jobs.
bool seesToEvents(const Dispatcher& core, int servingCores) {
  return servingCores == 0 ? core.isShared() : core.role() == CoreRole::kServing;
}

}  // namespace

Monitor::Monitor(const Core::Neighbours& run, CoreManager& manager, StallObserver& stalls,
                 const RunOptions& options)
    : run_(run),
      manager_(manager),
      stalls_(stalls),
      options_(options),
      sightings_(run.cores.all().size()),
      thread_(support::startThread(&Monitor::run, this)) {}

Monitor::~Monitor() {
  stop_.store(1);
  futexWake(&stop_);
  run_.activity.noteActivity();
  thread_.join();
}

void Monitor::run() {
  ::pthread_setname_np(::pthread_self(), "weft-monitor");
  // This thread has to ask for cores just when the unmanaged CPUs are crowded, so it must not wait
  // behind a whole time slice.
  if (options_.tunesScheduler) support::askForShortSlices();
  for (Time last = Clock::now(); stop_.load() == 0;) {
    const Time due = last + CorePolicy::kTickInterval;
    futexWait(&stop_, 0, due);
    const Time now = Clock::now();
    if (now < due) continue;

    if (options_.onTick) options_.onTick();
    const int servingCores = run_.cores.servingCores();
    int stalledCores = 0;
    for (std::size_t index = 0; index < sightings_.size(); ++index) {
      Dispatcher& core = *run_.cores.all()[index];
      if (!watch(core, sightings_[index], now, now - last)) continue;
      if (seesToEvents(core, servingCores)) ++stalledCores;
      relieve(core, sightings_[index].activity);
    }
    if (stalledCores >= std::max(servingCores, 1)) standInForCores(now);
    if (options_.onLongTurn) reportLongTurns(now);
    const bool asking = manager_.tickPolicy();
    const bool trimming = run_.pool.trim(now);
    if (!asking && !trimming) run_.activity.await(stop_);
    last = Clock::now();
  }
}

// Moves work away from a stalled core when no core is idle to take it over. The threads then queue
// on the cores that are busy but not stalled.
void Monitor::relieve(Dispatcher& core, std::uint64_t activity) {
  core.owner().surrenderEvents();
  const int others = run_.cores.servingCores() - (core.role() == CoreRole::kServing ? 1 : 0);
  const auto isIdle = [](Dispatcher* other) {
    return other->role() == CoreRole::kServing && other->meter().isIdle();
  };
  // An idle core takes over from the shared core by itself, and counts that in its statistics.
  const bool canBeHelped =
      core.isShared() ? others > 0 && std::ranges::none_of(run_.cores.all(), isIdle)
                      : core.isGrantable() && (others > 0 || core.role() != CoreRole::kServing);
  if (canBeHelped && core.slots().state().count() > 1) {
    run_.takeover.moveThreadsFrom(core, activity, nullptr);
  }
}

// With every core stalled nobody sees to timers and I/O. The threads that are woken here queue up,
// which is how the policy learns that it needs another core. Background threads and plain kernel
// threads that wait for a descriptor simply go on.
void Monitor::standInForCores(Time now) {
  SlotlessThreads& slotless = run_.placer.slotlessOf(kDefaultClass);
  run_.placer.wakeDueThreads(slotless, now);
  if (run_.io.sharedSet.hasDescriptors()) run_.io.sharedSet.poll();
  if (!slotless.backlog.isEmpty()) run_.placer.drainBacklog(slotless);
}

void Monitor::reportLongTurns(Time now) {
  bool hasLongTurn = false;
  int blockedCores = 0;
  const int servingCores = run_.cores.servingCores();
  for (std::size_t index = 0; index < sightings_.size(); ++index) {
    Dispatcher& core = *run_.cores.all()[index];
    const Sighting& seen = sightings_[index];
    if (core.slots().state().count() == 0 || core.dispatchLock().activity() != seen.activity ||
        !DispatchLock::isUserCode(seen.activity) || now - seen.activitySince < options_.longTurn) {
      continue;
    }
    hasLongTurn = true;
    if (seesToEvents(core, servingCores)) ++blockedCores;
  }
  if (hasLongTurn) options_.onLongTurn(blockedCores >= std::max(servingCores, 1));
}

// Returns whether one thread has kept the core since the last call.
bool Monitor::watch(Dispatcher& core, Sighting& seen, Time now, Nanoseconds interval) {
  if (core.slots().state().count() == 0) return false;
  // The core counts turns between its ticks, and its turns may have just become long.
  core.dispatchLock().requestTick();

  const std::uint64_t activity = core.dispatchLock().activity();
  const int behind = std::max(core.slots().state().count() - 1, 0);
  const std::int64_t passes = core.meter().read(now).passes;
  if (std::exchange(seen.passes, passes) == passes && DispatchLock::isUserCode(activity)) {
    core.meter().addStalledLoad(behind, interval);
  }

  if (std::exchange(seen.activity, activity) != activity) {
    seen.activitySince = now;
    seen.reported = false;
    return false;
  }
  if (!DispatchLock::isUserCode(activity)) return false;
  if (!seen.reported) {
    seen.reported = stalls_.noteLongTurn(core, activity, now - seen.activitySince, behind);
  }
  return true;
}

}  // namespace weft::detail
