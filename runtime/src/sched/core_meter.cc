#include "sched/core_meter.h"

#include <algorithm>
#include <utility>

#include "weft/core_policy.h"

namespace weft::detail {

void CoreMeter::beginHolding(Time now) {
  held_.start(now);
  idle_.start(now);
  grants_.add();
}

void CoreMeter::endHolding(Time now) {
  tick(now, true);
  idle_.stop(now);
  held_.stop(now);
  releases_.add();
}

Nanoseconds CoreMeter::tick(Time now, bool idle) {
  if (isIdle()) return {};
  if (idle) {
    endPass();
    idle_.start(now);
  }
  if (turns_ != 0) {
    if (squaredTurns_ != turns_) {
      // A pass of n turns takes about n / turns_ of the time, with n - 1 threads waiting. The
      // monitor has already accounted for anything longer than its interval.
      const auto time = std::clamp<Nanoseconds>(now - busySince_, {}, CorePolicy::kTickInterval);
      queuedTime_.add(time.count() * (squaredTurns_ - turns_) / turns_);
    }
    totalTurns_.add(turns_);
    totalPasses_.add(passes_);
    passes_ = turns_ = squaredTurns_ = 0;
    busySince_ = now;
  }
  return now - std::exchange(lastTick_, now);
}

Statistics CoreMeter::read(Time now) const {
  Statistics result;
  result.totalTime = held_.read(now);
  result.idleTime = idle_.read(now);
  result.weightedLoadedTime =
      result.totalTime - result.idleTime + Nanoseconds(queuedTime_.read() + stalledTime_.read());
  result.threadsCompleted = completed.read();
  result.threadsCreated = created.read();
  result.threadsRun = totalTurns_.read();
  result.passes = totalPasses_.read();
  result.threadsTakenOver = takenOver.read();
  result.coreDecrements = releases_.read();
  result.coreIncrements = grants_.read();
  result.latenciesOverTarget = overTarget_.load(std::memory_order_relaxed);
  result.latencySamples = latencies_.load(std::memory_order_relaxed);
  return result;
}

}  // namespace weft::detail
