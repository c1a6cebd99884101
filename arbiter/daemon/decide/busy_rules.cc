#include "daemon/decide/busy_rules.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace weft::arbiter {
namespace {

// Shares of a CPU. Each pair has a gap, so that a steady load does not switch back and forth.
constexpr double kBusyFrom = 0.9;
constexpr double kBusyDownTo = 0.7;
constexpr double kWindowsDownTo = 0.85;
constexpr double kOverloadedFrom = 0.85;
constexpr double kRaisedUpTo = 0.7;

// Shared threads that use less than this of a CPU harm nobody.
constexpr double kNegligible = 0.01;
// A hypervisor may withhold much of a CPU's time, so that a thread which never sleeps gets only
// this.
constexpr double kLeastIfSleepless = 0.25;

double demandOf(const SharedThread& thread) {
  return thread.usage.sleepless ? 1 : thread.usage.running;
}

}  // namespace

HolderVerdict judgeHolder(const Usage& usage, const HolderVerdict& before) {
  const double share = usage.sleepless && usage.runnable >= kLeastIfSleepless ? 1 : usage.runnable;
  return {.busy = share >= (before.busy ? kBusyDownTo : kBusyFrom),
          .needsWindows = share >= (before.needsWindows ? kWindowsDownTo : kBusyFrom)};
}

bool SharedThreadLimit::needsDetails(double shared, double holder) {
  return shared >= kLeastIfSleepless || (shared >= kNegligible && shared + holder >= kRaisedUpTo);
}

void SharedThreadLimit::review(std::span<SharedThread> threads, std::span<const double> holders,
                               bool lostTrack) {
  std::map<int, double> raisedDemand;
  for (const SharedThread& thread : threads) {
    if (thread.raised) raisedDemand[thread.cpu] += demandOf(thread);
  }
  const auto exceeds = [&](double limit, int cpu, double more) {
    const double shared = raisedDemand[cpu] + more;
    const double holder = cpu >= 0 && cpu < std::ssize(holders) ? holders[cpu] : 0;
    return shared >= kNegligible && shared + holder > limit;
  };
  const auto overloads = [&](const SharedThread& thread) {
    return thread.raised && demandOf(thread) > 0 && exceeds(kOverloadedFrom, thread.cpu, 0);
  };

  const bool troubled = lostTrack || std::ranges::any_of(threads, overloads);
  // Threads could take turns at being busy, so that each period finds a new culprit. After two such
  // periods in a row all of them are lowered, which gives ordinary processes the next one.
  const bool lowerAll = std::exchange(troubledBefore_, troubled);
  if (troubled) {
    for (SharedThread& thread : threads) {
      if (lowerAll || overloads(thread)) thread.raised = false;
    }
    return;
  }

  // The lightest go first, so that a heavy thread does not keep out several light ones.
  std::vector<SharedThread*> lowered;
  for (SharedThread& thread : threads) {
    if (!thread.raised) lowered.push_back(&thread);
  }
  std::ranges::sort(lowered, {}, [](const SharedThread* thread) { return demandOf(*thread); });
  for (SharedThread* thread : lowered) {
    const double demand = demandOf(*thread);
    if (demand > 0 && exceeds(kRaisedUpTo, thread->cpu, demand)) continue;
    thread->raised = true;
    raisedDemand[thread->cpu] += demand;
  }
}

}  // namespace weft::arbiter
