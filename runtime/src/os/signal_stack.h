#pragma once

#include <cstddef>
#include <memory>

namespace weft::detail {

// Gives the calling kernel thread a stack for signal handlers, unless it has one, so that a
// handler can run when a user thread's stack has overflowed. Each core's kernel thread has one as a
// local variable.
class SignalStack {
 public:
  SignalStack();
  ~SignalStack();

 private:
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace weft::detail
