#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "cores/activity_gate.h"
#include "cores/core.h"
#include "cores/core_manager.h"

namespace weft::detail {

// Is told of turns that go on for long. StallReporter implements it, and the Monitor calls it.
class StallObserver {
 public:
  // `core` has been in the turn that `activity` belongs to for `duration`. Returns true if it need
  // not be told of that turn again.
  virtual bool noteLongTurn(Dispatcher& core, std::uint64_t activity, Nanoseconds duration,
                            int threadsBehind) = 0;

 protected:
  ~StallObserver() = default;
};

// A kernel thread that ticks the policy, moves work away from stalled cores and frees the memory of
// spare stacks. It runs on the unmanaged CPUs, so it works when all cores are stalled, and it
// sleeps while nothing runs. The Runtime owns it, and nobody else calls it.
class Monitor {
 public:
  Monitor(const Core::Neighbours& run, CoreManager& manager, StallObserver& stalls,
          const RunOptions& options);
  ~Monitor();

 private:
  // What the Monitor last saw of one core.
  struct Sighting {
    // The core's DispatchLock::activity(), and since when it has had that value.
    std::uint64_t activity = 0;
    Time activitySince;
    bool reported = false;
    std::int64_t passes = 0;
  };

  void run();
  bool watch(Dispatcher& core, Sighting& seen, Time now, Nanoseconds interval);
  void relieve(Dispatcher& core, std::uint64_t activity);
  void standInForCores(Time now);
  void reportLongTurns(Time now);

  const Core::Neighbours run_;
  CoreManager& manager_;
  StallObserver& stalls_;
  const RunOptions& options_;
  // In the order of CoreTable::all().
  std::vector<Sighting> sightings_;
  // A futex.
  std::atomic<std::uint32_t> stop_{0};
  std::thread thread_;
};

}  // namespace weft::detail
