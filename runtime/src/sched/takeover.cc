#include "sched/takeover.h"

#include <array>
#include <mutex>

#include "sched/evictor.h"

namespace weft::detail {
namespace {

// A turn that spans two looks this far apart counts as a stall. Idle cores look at each of their
// reviews, so this is a little under the interval of those.
constexpr std::chrono::microseconds kRescueInterval(400);

}  // namespace

Takeover::Takeover(const CoreTable& cores, ThreadPool& pool)
    : cores_(cores),
      pool_(pool),
      canSeize_(DispatchLock::enableSeizing()),
      seenActivity_(cores.maxCores() + 1) {}

void Takeover::rescueStalledCores(Dispatcher& idle, Time now) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!canSeize_ || !lock || now < nextRescue_) return;
  nextRescue_ = now + kRescueInterval;
  for (CoreId id = 0; id <= cores_.maxCores(); ++id) {
    Dispatcher& core = cores_[id];
    const std::uint64_t activity = core.dispatchLock().activity();
    const bool isSameTurn = std::exchange(seenActivity_[id], activity) == activity;
    if (!isSameTurn || !DispatchLock::isUserCode(activity)) continue;
    core.owner().surrenderEvents();
    if (core.slots().state().count() > 1) {
      idle.meter().takenOver.add(moveThreadsFrom(core, activity, &idle));
    }
  }
}

int Takeover::moveThreadsFrom(Dispatcher& stalled, std::uint64_t seenActivity,
                              Dispatcher* preferred) {
  if (!stalled.dispatchLock().trySeize(seenActivity)) return 0;
  SlotTable& slots = stalled.slots();
  Evictor evictor(stalled, pool_);
  std::array<Evicted, kSlots> taken;
  int count = 0;
  forEachSlot(slots.state().mask() & ~slotBit(stalled.lastSlot()), [&](int slot) {
    if (slots.isPublished(slot) && evictor.settleHandoff(slot)) taken[count++] = slots.evict(slot);
  });
  stalled.dispatchLock().endSeizure();

  for (int index = 0; index < count; ++index) {
    // With many cores, the threads after the first are spread out, or they would only queue on
    // the rescuer instead. With two, spreading would send some back to the stalled core.
    if (preferred != nullptr && preferred->slots().state().count() != 0 &&
        cores_.servingCores() > 2) {
      preferred = nullptr;
    }
    stalled.placer().relocate(taken[index], preferred);
  }
  return count;
}

}  // namespace weft::detail
