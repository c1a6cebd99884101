#pragma once

#include "weft/detail/errno_address.h"
#include "weft/detail/export.h"
#include "weft/detail/outcome.h"

namespace weft {

namespace detail {
WEFT_API void runComputation(void (*call)(void*), void* argument);
}  // namespace detail

// Calls `function` on a helper kernel thread that gets only spare CPU time, while the caller waits
// without holding up its core. Use it for whatever computes for long. Returns what `function`
// returned, or throws what it threw; errno is not carried back.
//
// There is a helper for each CPU, so calls from several threads run side by side. Further calls
// wait, and start in the order in which they were made. The helpers run at SCHED_IDLE: any other
// task preempts them, so on a machine with no idle time they hardly advance. `function` should
// therefore hold no lock that urgent work needs, and should not wait for another such call. To be
// cancelled, it must look at a std::stop_token by itself.
//
// Throws std::system_error if the kernel allows no helper at all. A plain kernel thread calls
// `function` itself.
template <typename Function>
auto runComputation(Function&& function) {
  detail::Outcome<detail::ResultOf<Function>> outcome;
  auto call = [&] { outcome.capture(function); };
  detail::runComputation([](void* argument) { (*static_cast<decltype(call)*>(argument))(); },
                         &call);
  return outcome.take();
}

}  // namespace weft
