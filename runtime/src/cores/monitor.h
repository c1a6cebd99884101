#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "cores/core_manager.h"
#include "sched/scheduler.h"
#include "weft/config.h"

namespace weft::detail {

// The kernel thread that ticks the policy, sees to stalls and trims spare stacks. It is off the
// dedicated cores, so it works when they are all stuck, and it sleeps while nothing runs.
class Monitor {
 public:
  Monitor(Scheduler& scheduler, CoreManager& manager, const Config& config);
  ~Monitor();

 private:
  // What was last seen of one core.
  struct Sighting {
    std::uint64_t activity = 0;
    Time activitySince;
    bool reported = false;
    std::int64_t passes = 0;
  };

  void run();
  bool watch(Core& core, Sighting& seen, Time now, Nanoseconds interval);
  void reportIfLong(Core& core, Sighting& seen, Time now, int behind);
  void relieve(Core& core, std::uint64_t activity);
  void standInForCores(Time now);

  Scheduler& scheduler_;
  CoreManager& manager_;
  const Nanoseconds stallThreshold_;
  const std::function<void(const Stall&)> onStall_;
  std::vector<Sighting> sightings_;
  std::atomic<std::uint32_t> stop_{0};
  std::thread thread_;
};

}  // namespace weft::detail
