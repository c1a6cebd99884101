// Names the user thread that overflows its stack.
#pragma once

#include <cstddef>
#include <memory>

namespace weft::detail {

// Handles SIGSEGV while it exists. Each fault, explained first if it is an overflow, goes on to
// the handler that was there before.
class OverflowHandler {
 public:
  OverflowHandler();
  OverflowHandler(const OverflowHandler&) = delete;
  OverflowHandler& operator=(const OverflowHandler&) = delete;
  ~OverflowHandler();
};

// Gives the calling kernel thread a stack for signal handlers, unless it has one.
class SignalStack {
 public:
  SignalStack();
  ~SignalStack();

 private:
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace weft::detail
