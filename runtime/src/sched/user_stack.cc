#include "weft/detail/user_stack.h"

#include "sched/dispatcher.h"

void* weft::detail::userStackTop() noexcept {
  const Dispatcher* const core = Dispatcher::current();
  if (core == nullptr) return nullptr;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  const Thread* const thread = core->lastRun();
  if (thread == nullptr) return nullptr;
  const Stack stack = thread->stack;
  const bool isOnIt = here - reinterpret_cast<std::uintptr_t>(stack.bottom) < stack.size;
  return isOnIt ? stack.bottom + stack.size : nullptr;
}
