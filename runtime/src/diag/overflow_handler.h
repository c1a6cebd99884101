// Names the user thread that overflows its stack.
#pragma once

namespace weft::detail {

// Handles SIGSEGV while it exists, on whichever thread faults. It explains a stack overflow on
// standard error, and then passes every fault on to the handler that was there before. The Runtime
// owns it.
class OverflowHandler {
 public:
  OverflowHandler();
  OverflowHandler(const OverflowHandler&) = delete;
  OverflowHandler& operator=(const OverflowHandler&) = delete;
  ~OverflowHandler();
};

}  // namespace weft::detail
