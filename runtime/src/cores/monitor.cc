#include "cores/monitor.h"

#include <pthread.h>

#include <algorithm>
#include <cstdio>

#include "support/time_slice.h"

namespace weft::detail {
namespace {

void printStall(const Stall& stall) {
  std::fprintf(stderr,
               "weft: thread \"%s\" has kept its core for %.0f ms, with %d behind it; make it "
               "yield, or move what blocks into runBlocking()\n",
               stall.thread.c_str(),
               std::chrono::duration<double, std::milli>(stall.duration).count(),
               stall.threadsBehind);
}

}  // namespace

Monitor::Monitor(Scheduler& scheduler, CoreManager& manager, const Config& config)
    : scheduler_(scheduler),
      manager_(manager),
      stallThreshold_(config.stallThreshold),
      onStall_(config.onStall ? config.onStall : printStall),
      sightings_(scheduler.cores().size()),
      thread_(&Monitor::run, this) {}

Monitor::~Monitor() {
  stop_.store(1);
  futexWake(&stop_);
  scheduler_.noteActivity();
  thread_.join();
}

void Monitor::run() {
  ::pthread_setname_np(::pthread_self(), "weft-monitor");
  // It asks for cores just when the unmanaged ones are crowded.
  support::askForShortSlices();
  for (Time last = Clock::now(); stop_.load() == 0;) {
    const Time due = last + CorePolicy::kTickInterval;
    futexWait(&stop_, 0, due);
    const Time now = Clock::now();
    if (now < due) continue;

    int stalledCores = 0;
    for (std::size_t index = 0; index < sightings_.size(); ++index) {
      Core& core = *scheduler_.cores()[index];
      if (!watch(core, sightings_[index], now, now - last)) continue;
      if (core.role() == Core::Role::kServing) ++stalledCores;
      relieve(core, sightings_[index].activity);
    }
    if (stalledCores != 0 && stalledCores >= scheduler_.servingCores()) standInForCores(now);
    const bool asking = manager_.tickPolicy();
    const bool trimming = scheduler_.pool().trim(now);
    if (!asking && !trimming) scheduler_.awaitActivity(stop_);
    last = Clock::now();
  }
}

// The threads behind a stall may have somewhere to go though no core is idle to take them over.
void Monitor::relieve(Core& core, std::uint64_t activity) {
  core.surrenderEvents();
  const bool isTheOnlyOne = core.role() == Core::Role::kServing && scheduler_.servingCores() == 1;
  if (core.isDedicated() && !isTheOnlyOne && core.slots().state().count() > 1) {
    core.surrenderThreads(activity, nullptr);
  }
}

// With every core stalled nobody sees to timers and I/O. The threads that are woken here queue up,
// which is how the policy learns that it needs another core.
void Monitor::standInForCores(Time now) {
  Lane& lane = scheduler_.laneOf(kDefaultClass);
  scheduler_.wakeDueThreads(lane, now);
  if (scheduler_.poller().isWatching()) scheduler_.poller().poll();
  if (!lane.backlog.isEmpty()) scheduler_.drainBacklog(lane);
}

// Returns whether one thread has kept the core since the last call.
bool Monitor::watch(Core& core, Sighting& seen, Time now, Nanoseconds interval) {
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
  reportIfLong(core, seen, now, behind);
  return true;
}

void Monitor::reportIfLong(Core& core, Sighting& seen, Time now, int behind) {
  const Nanoseconds duration = now - seen.activitySince;
  if (stallThreshold_.count() == 0 || duration < stallThreshold_ || seen.reported) return;
  const Stall stall{describeThread(*core.lastRun()).data(), duration, behind};
  // Otherwise the name may be the next thread's.
  seen.reported = core.dispatchLock().activity() == seen.activity;
  if (seen.reported) onStall_(stall);
}

}  // namespace weft::detail
