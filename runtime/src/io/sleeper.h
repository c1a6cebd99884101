#pragma once

#include <atomic>
#include <cstdint>

#include "io/lazy_ring.h"
#include "io/poller.h"
#include "os/kernel_wait.h"

namespace weft::detail {

// Where the kernel thread of one core sleeps. At most one core sleeps in the Poller, so that a
// ready descriptor wakes no more than that; the others sleep on a futex of their own. A core with
// an EventRing sleeps in that instead.
class Sleeper {
 public:
  Sleeper(Poller& poller, const LazyRing& ring) : poller_(poller), ring_(ring) {}

  // Sleeps until interrupt() or the deadline. With `watchIo`, also until a descriptor is ready,
  // unless another core is watching them. May return early.
  void sleep(Time deadline, bool watchIo) {
    const bool watching = watchIo && poller_.tryBeginWatch();
    std::uint32_t expected = kAwake;
    if (state_.compare_exchange_strong(expected, ring_      ? kInRing
                                                 : watching ? kInPoller
                                                            : kOnFutex)) {
      if (ring_) {
        ring_->sleep(deadline, watching ? poller_.fd() : -1);
      } else if (watching) {
        poller_.sleep(deadline);
      } else {
        futexWait(&state_, kOnFutex, deadline);
      }
    }
    state_.exchange(kAwake);
    if (watching) poller_.endWatch();
  }

  // Ends the current sleep(), or else the next. That call then sees all that the caller wrote.
  void interrupt() {
    const std::uint32_t state = state_.exchange(kInterrupted);
    if (state == kOnFutex) futexWake(&state_);
    if (state == kInPoller) poller_.interrupt();
    if (state == kInRing) ring_->interrupt();
  }

 private:
  static constexpr std::uint32_t kAwake = 0;
  static constexpr std::uint32_t kInterrupted = 1;
  static constexpr std::uint32_t kOnFutex = 2;
  static constexpr std::uint32_t kInPoller = 3;
  static constexpr std::uint32_t kInRing = 4;

  Poller& poller_;
  const LazyRing& ring_;
  std::atomic<std::uint32_t> state_{kAwake};
};

}  // namespace weft::detail
