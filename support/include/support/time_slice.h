#pragma once

#include <optional>

namespace weft::support {

// Asks for the shortest time slice for the calling thread, if its policy is the ordinary one. From
// Linux 6.12 on it then preempts others when it wakes, and waits less behind them; its share of the
// CPU stays the same. That takes no privilege, and earlier kernels ignore it. What the thread
// starts inherits it. A lower `nice` does take privilege, and without it nothing changes.
void askForShortSlices(std::optional<int> nice = std::nullopt);

}  // namespace weft::support
