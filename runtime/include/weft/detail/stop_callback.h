// Not for use by applications.
#pragma once

#include <atomic>
#include <cstddef>
#include <stop_token>
#include <utility>

#include "weft/detail/export.h"
#include "weft/detail/inline_edges.h"

namespace weft::detail {

// Returns once the flag is false, and lets the core's other threads run meanwhile.
WEFT_API void awaitStopCallback(const std::atomic<bool>& isRunning) noexcept;

// A std::stop_callback that a user thread may destroy. All of Weft reacts to stops through it. The
// thread that requests the stop runs `function`.
//
// The standard's destructor has to wait for a callback that is under way, and knows only kernel
// threads. If the stop was requested on the caller's kernel thread, it assumes that it was called
// from the callback, and does not wait. Otherwise it blocks the kernel thread. So:
//   - `function` must never wait or yield. Nothing else can then run on its kernel thread, and the
//     assumption does no harm.
//   - This destructor first waits for `function` as a user thread does. That leaves the standard's
//     only the few instructions before and after the call to wait for.
template <typename Function>
class StopCallback {
 public:
  StopCallback(const std::stop_token& stop, Function function)
      : callback_(stop, Call{&isRunning_, std::move(function)}) {}

  ~StopCallback() {
    if (isRunning_.load(std::memory_order_acquire)) awaitStopCallback(isRunning_);
#ifdef WEFT_MAY_HAVE_TSAN
    // The standard's destructor does not synchronise with a requester on the same kernel thread,
    // whose last act was a release on a semaphore somewhere inside the callback.
    for (std::size_t at = 0; &__tsan_acquire != nullptr && at < sizeof callback_;
         at += sizeof(int)) {
      __tsan_acquire(reinterpret_cast<char*>(&callback_) + at);
    }
#endif
  }

 private:
  struct Call {
    void operator()() noexcept {
      isRunning->store(true, std::memory_order_relaxed);
      function();
      isRunning->store(false, std::memory_order_release);
    }

    std::atomic<bool>* isRunning;
    Function function;
  };

  std::atomic<bool> isRunning_{false};
  std::stop_callback<Call> callback_;
};

}  // namespace weft::detail
