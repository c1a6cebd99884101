#include "daemon/urgency.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace weft::arbiter {

void becomeUrgent() {
  // From Linux 6.12 a short slice lets a thread preempt when it wakes; earlier kernels ignore it.
  struct {  // The kernel's sched_attr, which the C library does not declare.
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t sliceNs, deadlineNs, periodNs;
  } urgent{.size = sizeof urgent, .policy = SCHED_OTHER, .nice = -20, .sliceNs = 100'000};
  if (::sched_getscheduler(0) == SCHED_OTHER) ::syscall(SYS_sched_setattr, 0, &urgent, 0);
}

}  // namespace weft::arbiter
