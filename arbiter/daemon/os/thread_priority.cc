#include "daemon/os/thread_priority.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace weft::arbiter {
namespace {

constexpr int kLowestNice = -20;
constexpr std::uint64_t kResetOnForkFlag = 1;

// The kernel's sched_attr, which the C library does not declare.
struct Attributes {
  std::uint32_t size = sizeof(Attributes);
  std::int32_t policy = SCHED_OTHER;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::int32_t priority = 0;
  std::uint64_t sliceNs = 0, deadlineNs = 0, periodNs = 0;
};

std::optional<Attributes> attributesOf(pid_t tid) {
  Attributes attributes;
  if (::syscall(SYS_sched_getattr, tid, &attributes, sizeof attributes, 0) != 0)
    return std::nullopt;
  return attributes;
}

// Sets the policy and the nice value in one step, and keeps the thread's time slice.
bool setOrdinary(pid_t tid, Attributes attributes, const OrdinaryPolicy& wanted) {
  attributes.policy = wanted.policy & ~SCHED_RESET_ON_FORK;
  attributes.flags = (wanted.policy & SCHED_RESET_ON_FORK) != 0 ? kResetOnForkFlag : 0;
  attributes.nice = wanted.nice;
  return ::syscall(SYS_sched_setattr, tid, &attributes, 0) == 0;
}

bool looksRaised(const Attributes& now, int priority) {
  return (now.flags & kResetOnForkFlag) != 0 &&
         (priority == kBestNice ? now.policy == SCHED_OTHER && now.nice == kLowestNice
                                : now.policy == SCHED_FIFO && now.priority == priority);
}

}  // namespace

std::optional<OrdinaryPolicy> ordinaryPolicyOf(pid_t tid) {
  const auto now = attributesOf(tid);
  if (!now ||
      (now->policy != SCHED_OTHER && now->policy != SCHED_BATCH && now->policy != SCHED_IDLE)) {
    return std::nullopt;
  }
  return OrdinaryPolicy{
      now->policy | ((now->flags & kResetOnForkFlag) != 0 ? SCHED_RESET_ON_FORK : 0), now->nice};
}

bool raiseThread(pid_t tid, int priority) {
  if (priority != kBestNice) {
    const sched_param parameters{priority};
    return ::sched_setscheduler(tid, SCHED_FIFO | SCHED_RESET_ON_FORK, &parameters) == 0;
  }
  const auto now = attributesOf(tid);
  return now && setOrdinary(tid, *now, {SCHED_OTHER | SCHED_RESET_ON_FORK, kLowestNice});
}

bool isRaised(pid_t tid, int priority) {
  const auto now = attributesOf(tid);
  return now && looksRaised(*now, priority);
}

bool lowerThread(pid_t tid, int priority, const OrdinaryPolicy& earlier) {
  const auto now = attributesOf(tid);
  if (!now) return false;
  if (!looksRaised(*now, priority)) return true;
  if (priority == kBestNice) {
    setOrdinary(tid, *now, earlier);
  } else {
    // The kernel has kept the thread's nice value and time slice meanwhile.
    const sched_param none{};
    ::sched_setscheduler(tid, earlier.policy, &none);
  }
  return true;
}

}  // namespace weft::arbiter
