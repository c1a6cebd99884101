#pragma once

#include <unistd.h>

#include <atomic>

#include "runtime/test_runtime.h"

namespace weft::test {

// Runs `waiter`, and then `helper` once the first has given up the core. The runtime must have one
// core. If `waiter` kept that, `helper` would run on another kernel thread or not at all.
inline void meanwhile(const Body& waiter, const Body& helper) {
  onUserThread(
      [&] {
        const pid_t core = ::gettid();
        std::atomic<bool> isDone = false;
        const ThreadId other = start(
            [&] {
              EXPECT_EQ(::gettid(), core);
              EXPECT_FALSE(isDone) << "the call did not wait";
              helper();
            },
            kOnCore1);
        waiter();
        isDone = true;
        join(other);
      },
      kOnCore1);
}

}  // namespace weft::test
