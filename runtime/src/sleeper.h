#pragma once

#include <atomic>
#include <cstdint>

#include "event_ring.h"
#include "kernel_wait.h"
#include "poller.h"

namespace weft::detail {

// Where the kernel thread of one core sleeps. At most one core sleeps in the Poller, so that a
// ready descriptor wakes no more than that; the others sleep on a futex of their own. A core with
// an EventRing sleeps in that instead.
class Sleeper {
 public:
  explicit Sleeper(Poller& poller) : poller_(poller) {}

  // Sleeps until interrupt() or the deadline. With `watchIo`, also until a descriptor is ready,
  // unless another core is watching them. May return early.
  void sleep(Time deadline, bool watchIo) {
    const bool watching = watchIo && poller_.tryBeginWatch();
    std::uint32_t expected = kAwake;
    if (state_.compare_exchange_strong(expected, ring() != nullptr ? kInRing
                                                 : watching        ? kInPoller
                                                                   : kOnFutex)) {
      if (ring() != nullptr) {
        ring()->sleep(deadline, watching ? poller_.fd() : -1);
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
    if (state == kInRing) ring()->interrupt();
  }

  // The core's ring, if it has one yet. Only its kernel thread may set it, and only once.
  EventRing* ring() const { return ring_.load(std::memory_order_acquire); }
  void setRing(EventRing* ring) { ring_.store(ring, std::memory_order_release); }

 private:
  static constexpr std::uint32_t kAwake = 0;
  static constexpr std::uint32_t kInterrupted = 1;
  static constexpr std::uint32_t kOnFutex = 2;
  static constexpr std::uint32_t kInPoller = 3;
  static constexpr std::uint32_t kInRing = 4;

  Poller& poller_;
  std::atomic<std::uint32_t> state_{kAwake};
  std::atomic<EventRing*> ring_{nullptr};
};

}  // namespace weft::detail
