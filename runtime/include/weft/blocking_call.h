#pragma once

#include "weft/detail/errno_address.h"
#include "weft/detail/export.h"
#include "weft/detail/outcome.h"

namespace weft {

namespace detail {
WEFT_API void runBlocking(void (*call)(void*), void* argument);
}  // namespace detail

// Calls `function` on a helper kernel thread, off the dedicated cores, while the caller waits
// without holding up its core. Use it for whatever blocks in the kernel: file I/O, getaddrinfo(),
// starting a process. Returns what `function` returned, or throws what it threw; errno is not
// carried back.
//
// Calls beyond Config::maxBlockingCalls wait their turn. A plain kernel thread calls `function`
// itself.
template <typename Function>
auto runBlocking(Function&& function) {
  detail::Outcome<detail::ResultOf<Function>> outcome;
  auto call = [&] { outcome.capture(function); };
  detail::runBlocking([](void* argument) { (*static_cast<decltype(call)*>(argument))(); }, &call);
  return outcome.take();
}

}  // namespace weft
