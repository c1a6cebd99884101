#pragma once

#include <optional>

namespace weft::support {

// Asks the kernel for the shortest time slice for the calling thread, if that is at SCHED_OTHER.
// From Linux 6.12 on, the thread then preempts others when it wakes and waits less behind them,
// while its share of the CPU stays the same. Earlier kernels ignore the request. Threads and
// processes that the thread starts inherit the time slice.
//
// This needs no privilege, unless `nice` is given and is lower than the thread's nice value.
// Without the privilege, such a call changes neither the nice value nor the time slice.
void askForShortSlices(std::optional<int> nice = std::nullopt);

}  // namespace weft::support
