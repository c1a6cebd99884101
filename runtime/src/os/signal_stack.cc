#include "os/signal_stack.h"

#include <csignal>
#include <new>

namespace weft::detail {

SignalStack::SignalStack() {
  stack_t stack{};
  if (::sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  // Room for an application's crash handler too. Untouched, it takes no memory.
  const std::size_t size = SIGSTKSZ + std::size_t{128} * 1024;
  memory_.reset(new (std::nothrow) std::byte[size]);
  // The thread works without it. An overflow then ends the process without a report.
  if (!memory_) return;
  stack = {.ss_sp = memory_.get(), .ss_flags = 0, .ss_size = size};
  ::sigaltstack(&stack, nullptr);
}

SignalStack::~SignalStack() {
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  if (memory_) ::sigaltstack(&none, nullptr);
}

}  // namespace weft::detail
