#pragma once

#include <atomic>

#include "weft/detail/errno_address.h"
#include "weft/detail/export.h"
#include "weft/detail/inline_edges.h"

namespace weft {

// A lock for a few instructions' work. A waiter spins, and yields now and then so that a holder
// on its own core can finish. If the wait goes on, it sleeps between tries. It is not recursive and
// not fair.
class SpinLock {
 public:
  void lock() noexcept {
    if (!try_lock()) lockContended();
  }
  bool try_lock() noexcept {
    if (locked_.exchange(true, std::memory_order_acquire)) return false;
    WEFT_NOTE_ACQUIRE(&locked_);
    return true;
  }
  void unlock() noexcept {
    WEFT_NOTE_RELEASE(&locked_);
    locked_.store(false, std::memory_order_release);
  }

 private:
  WEFT_API void lockContended() noexcept;

  std::atomic<bool> locked_{false};
};

}  // namespace weft
