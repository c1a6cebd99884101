#include "support/time_slice.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace weft::support {

void askForShortSlices(std::optional<int> nice) {
  if (::sched_getscheduler(0) != SCHED_OTHER) return;
  // The kernel's sched_attr, which the C library does not declare.
  const struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t sliceNs, deadlineNs, periodNs;
  } attributes{.size = sizeof attributes,
               .policy = SCHED_OTHER,
               .nice = nice.value_or(::getpriority(PRIO_PROCESS, 0)),
               .sliceNs = 100'000};
  ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace weft::support
