// How a thread waits for another that is only a short way from done, and that will not wake it.
#pragma once

#include <chrono>

#include "os/machine.h"
#include "weft/thread.h"

namespace weft::detail {

// About a microsecond: longer than a typical hold of a lock on another core, and not much more than
// it costs to wait and be woken.
inline constexpr int kSpinsBeforeWaiting = 40;

// Calls `attempt` until it returns true. Unlike a loop with a Backoff, it lets the core's other
// threads run, so the caller may be on another core afterwards.
template <typename Attempt>
void retryPatiently(Attempt attempt) {
  // The other thread may be a kernel thread that the caller's core has preempted. A yield does not
  // let that thread run, so after this many the caller sleeps instead.
  constexpr int kYields = 64;
  constexpr std::chrono::microseconds kPause(50);

  for (int yields = 0;;) {
    for (int spin = 0; spin < kSpinsBeforeWaiting; ++spin) {
      if (attempt()) return;
      relax();
    }
    if (yields < kYields) {
      ++yields;
      yield();
    } else {
      sleep(kPause);
    }
  }
}

}  // namespace weft::detail
