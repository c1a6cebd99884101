// Raising a thread above ordinary ones, and putting it back.
//
// A raised thread always has SCHED_RESET_ON_FORK, so the threads and processes that it starts are
// ordinary. The flag also marks the thread: lowering leaves alone a thread that does not look as
// raising left it, because it has since chosen a policy of its own.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <optional>

namespace weft::arbiter {

// The SCHED_FIFO priorities that the arbiter uses. docs/arbiter.md states them.
inline constexpr int kSharedThreadPriority = 1;
inline constexpr int kHolderPriority = 2;
// Above the shared threads, so that a busy one does not delay the grant that would relieve it.
inline constexpr int kDaemonPriority = 2;
inline constexpr int kGuardPriority = 3;
// Stands for nice -20, where real-time priority cannot be used.
inline constexpr int kBestNice = 0;

// How the kernel schedules a thread that is not real-time.
struct OrdinaryPolicy {
  int policy = SCHED_OTHER;  // With SCHED_RESET_ON_FORK, if the thread has that.
  int nice = 0;
};

// Nothing if the thread has a real-time policy or has ended.
std::optional<OrdinaryPolicy> ordinaryPolicyOf(pid_t tid);

// Gives the thread one of the priorities above. False (with errno set) if the kernel refuses.
bool raiseThread(pid_t tid, int priority);
bool isRaised(pid_t tid, int priority);
// Undoes raiseThread(). False if the thread has ended.
bool lowerThread(pid_t tid, int priority, const OrdinaryPolicy& earlier);

}  // namespace weft::arbiter
