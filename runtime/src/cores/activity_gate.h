#pragma once

#include <atomic>
#include <cstdint>

#include "sched/core_table.h"

namespace weft::detail {

// Lets the Monitor sleep for as long as the runtime does nothing, so that an idle application
// costs no CPU time. The Runtime owns it. Only the Monitor waits, and any thread may call the rest.
class ActivityGate {
 public:
  explicit ActivityGate(const CoreTable& cores) : cores_(cores) {}

  // Sleeps while no core is held, the shared and the background core sleep, and `stop` is zero.
  //
  // It does not sleep if there has been activity since the last call. Under a light load the
  // Monitor then goes on ticking, and a request does not have to pay for waking it.
  void await(const std::atomic<std::uint32_t>& stop) {
    if (wasActive_.exchange(false, std::memory_order_relaxed)) return;
    waiting_.store(1);
    if (stop.load() == 0 && heldCores_.load() == 0 && isAsleep(kSharedCore) &&
        isAsleep(kBackgroundCore)) {
      futexWait(&waiting_, 1);
    }
    waiting_.store(0);
  }

  // Call this after ending any of those conditions.
  void noteActivity() {
    if (waiting_.load() != 0) {
      if (waiting_.exchange(0) != 0) futexWake(&waiting_);
    } else if (!wasActive_.load(std::memory_order_relaxed)) {
      wasActive_.store(true, std::memory_order_relaxed);
    }
  }

  void addHeldCores(int change) {
    heldCores_.fetch_add(change);
    noteActivity();
  }

 private:
  bool isAsleep(CoreId id) const {
    return cores_[id].slots().state(std::memory_order_seq_cst).isAsleep();
  }

  const CoreTable& cores_;
  // These two and the cores' kAsleep flags are sequentially consistent: of two threads that each
  // write one and read another, at least one sees the other's write.
  std::atomic<int> heldCores_{0};
  // A futex.
  std::atomic<std::uint32_t> waiting_{0};
  // Only a hint, so it orders nothing.
  std::atomic<bool> wasActive_{false};
};

}  // namespace weft::detail
