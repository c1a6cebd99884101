#pragma once

#include "daemon/isolate/protection_table.h"

namespace weft::arbiter {

// If the daemon has not been seen for this long, the guard lowers the holders of cores.
inline constexpr Duration kGuardPatience = std::chrono::seconds(1);

// The body of the guard, the daemon's child process that keeps protected threads from harming the
// machine. It runs at a higher real-time priority than any of them, so none can hold it up.
//
// - A holder that hardly sleeps is made ordinary for a short "window" at intervals. The kernel's
//   per-CPU threads run then, and the kernel has no cause to throttle the holder.
// - Shared threads lose their priority while they are too busy.
// - If the daemon dies, all threads lose their priority. If it hangs, the holders do.
//
// `socket` leads to the daemon. Either side sends a byte to make the other look at the table.
[[noreturn]] void runGuard(ProtectionTable& table, int socket);

}  // namespace weft::arbiter
