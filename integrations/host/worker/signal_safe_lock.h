#pragma once

#include <sys/syscall.h>

#include <csignal>

#include "hosting/hosting.h"
#include "support/futex.h"

namespace weft::host {

// Replaces the calling kernel thread's mask, and returns the one from before.
inline hosting::SignalBits exchangeSignalMask(hosting::SignalBits mask) {
  hosting::SignalBits before = 0;
  support::rawSyscall(SYS_rt_sigprocmask, SIG_SETMASK, reinterpret_cast<long>(&mask),
                      reinterpret_cast<long>(&before), sizeof mask);
  return before;
}

// Holds a mutex that signal handlers take too, with all signals blocked. That also keeps a worker
// from being moved meanwhile. It is a local variable, and its holder must not allocate memory: the
// server's allocator may take a lock, for which the worker would leave its core.
class SignalSafeLock {
 public:
  explicit SignalSafeLock(support::KernelMutex& mutex)
      : mutex_(mutex), mask_(exchangeSignalMask(~hosting::SignalBits{0})) {
    mutex_.lock();
  }
  SignalSafeLock(const SignalSafeLock&) = delete;
  SignalSafeLock& operator=(const SignalSafeLock&) = delete;
  // The handlers that this lets in may unwind the stack.
  ~SignalSafeLock() noexcept(false) {
    mutex_.unlock();
    exchangeSignalMask(mask_);
  }

 private:
  support::KernelMutex& mutex_;
  const hosting::SignalBits mask_;
};

}  // namespace weft::host
