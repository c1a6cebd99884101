#pragma once

#include <algorithm>
#include <chrono>

#include "os/kernel_wait.h"

namespace weft::detail {

// Tells a core that does not own its CPU whether it may poll there. It is pure: readings of two
// clocks go in, and advice comes out. Each Idler owns one.
//
// If other tasks want the same CPU, the kernel makes a polling thread take turns with them, and
// work that arrives meanwhile waits for a whole time slice. A thread that sleeps is let in when it
// wakes. So a core that has been losing its CPU stops polling for a while. It cannot tell from its
// sleeps when the others have gone, so it then tries again, and less often after each failed try.
class ContentionDetector {
 public:
  static constexpr Nanoseconds kWindow = std::chrono::milliseconds(8);
  static constexpr Nanoseconds kShortestPause = std::chrono::milliseconds(100);
  static constexpr Nanoseconds kLongestPause = 64 * kShortestPause;

  // Call this at least once a millisecond while the core polls. `cpuTime()` returns the CPU time of
  // the calling kernel thread, and is called about once for each kWindow.
  template <typename CpuTime>
  bool allowsPolling(Time now, CpuTime cpuTime) {
    if (now < pausedUntil_) return false;
    if (windowBegan_ != kNever && now - windowBegan_ < kWindow) return true;
    const Nanoseconds used = cpuTime();
    if (windowBegan_ != kNever && used - usedBefore_ < (now - windowBegan_) * 3 / 4) {
      const bool isFailedTry = windowBegan_ < pausedUntil_ + kShortestPause;
      pause_ = isFailedTry ? std::clamp(4 * pause_, kShortestPause, kLongestPause) : kShortestPause;
      pausedUntil_ = now + pause_;
      restart();
      return false;
    }
    windowBegan_ = now;
    usedBefore_ = used;
    return true;
  }

  // Call this if the core has stopped polling for another reason.
  void restart() { windowBegan_ = kNever; }

 private:
  // When the present measurement began, or kNever; and the CPU time at that moment.
  Time windowBegan_ = kNever;
  Nanoseconds usedBefore_{};
  Nanoseconds pause_{};
  Time pausedUntil_;
};

}  // namespace weft::detail
