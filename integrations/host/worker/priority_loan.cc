#include "host/worker/priority_loan.h"

#include <sched.h>

#include <cerrno>

#include "support/futex.h"

namespace weft::host {
namespace {

// FUTEX_LOCK_PI2, which older headers lack. Its deadline is on CLOCK_MONOTONIC.
constexpr long kLockPi2 = 13 | FUTEX_PRIVATE_FLAG;

}  // namespace

// The server's lock cannot be a priority-inheritance futex itself: the kernel would take an adopted
// thread's own kernel thread for the holder. But the kernel believes whatever thread id it finds in
// such a futex. So this makes one that names the holder, and waits for it until the time is up.
bool lendPriority(pid_t holder, std::chrono::nanoseconds duration) {
  using support::rawSyscall;
  if (holder <= 0) return false;
  const long policy = rawSyscall(SYS_sched_getscheduler, 0, 0, 0) & ~SCHED_RESET_ON_FORK;
  if (policy != SCHED_FIFO && policy != SCHED_RR) return false;

  auto word = static_cast<std::uint32_t>(holder);
  const auto address = reinterpret_cast<long>(&word);
  const timespec deadline =
      support::toTimespec(std::chrono::steady_clock::now().time_since_epoch() + duration);
  const long result =
      rawSyscall(SYS_futex, address, kLockPi2, 0, reinterpret_cast<long>(&deadline));
  // The holder has exited, and the kernel has passed the futex on to the caller.
  if (result == 0) rawSyscall(SYS_futex, address, FUTEX_UNLOCK_PI_PRIVATE, 0);
  return result == -ETIMEDOUT;
}

}  // namespace weft::host
