#pragma once

#include <functional>

#include "os/kernel_wait.h"

namespace weft::detail {

// The ways in which the run of a hosted server differs from that of a linked program, which has
// the defaults. The Run owns them, and they never change.
struct RunOptions {
  // Install the OverflowHandler, and give each core a stack for it.
  bool catchesOverflows = true;
  // Let the runtime's threads set their own scheduling policy and time slice.
  bool tunesScheduler = true;
  // If set, the Monitor calls this at each tick for as long as some turn has lasted `longTurn`. The
  // argument says that every core that could run other threads is in such a turn.
  std::function<void(bool leavesNoCore)> onLongTurn;
  Nanoseconds longTurn{};
  // If set, the Monitor calls this at each tick.
  std::function<void()> onTick;
};

}  // namespace weft::detail
