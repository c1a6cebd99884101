#include "sched/dispatch_lock.h"

#include <linux/membarrier.h>

#include "os/kernel_wait.h"

namespace weft::detail {

bool DispatchLock::enableSeizing() {
  return rawSyscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool DispatchLock::trySeize(std::uint64_t seenActivity) {
  if (!isUserCode(seenActivity) || (requests_.fetch_or(kSeized) & kSeized) != 0) return false;
  if (rawSyscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      activity() == seenActivity) {
    return true;
  }
  endSeizure();
  return false;
}

bool DispatchLock::serveRequests() {
  for (Backoff backoff; (requests_.load(std::memory_order_acquire) & kSeized) != 0;) {
    backoff.pause();
  }
  return (requests_.fetch_and(~kTick, std::memory_order_relaxed) & kTick) != 0;
}

}  // namespace weft::detail
