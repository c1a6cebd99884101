// What support/sanitizer_edges.h does for Weft's own atomics, for those inside a std::stop_token.
// The program's code for a token is instrumented, and the library's copy of that code is not.
#pragma once

#include <cstdint>
#include <cstring>
#include <stop_token>
#include <utility>

#include "support/sanitizer_edges.h"
#include "weft/detail/stop_callback.h"

namespace weft::detail {

// The atomic that holds the stop's flag and the lock of its callbacks. In libstdc++, a token is a
// pointer to the shared state, and this follows the count of that state's owners.
inline const void* flagOf(const std::stop_token& stop) {
  const std::uint32_t* state = nullptr;
  static_assert(sizeof stop == sizeof state);
  std::memcpy(static_cast<void*>(&state), static_cast<const void*>(&stop), sizeof state);
  return state + 1;
}

// The library calls this in place of stop_requested(), so that a thread that is cancelled comes
// after all that the requester did before.
inline bool isStopped(const std::stop_token& stop) {
  if (!stop.stop_requested()) return false;
  support::noteAcquire(flagOf(stop));
  return true;
}

// A StopCallback for the library's own code. The requester and the token's other callbacks write to
// it, so this orders them with whatever else the caller keeps in that part of its stack.
template <typename Function>
class NotedStopCallback {
 public:
  NotedStopCallback(const std::stop_token& stop, Function function)
      : edges_(stop, &callback_), callback_(stop, std::move(function)) {}

 private:
  struct Edges {
    Edges(const std::stop_token& stop, const void* covered) : callback(covered) {
      if (!support::needsEdges() || !stop.stop_possible()) return;
      flag = flagOf(stop);
      support::noteRelease(flag);
    }
    // The requester's last act is a release on a semaphore somewhere inside the callback.
    ~Edges() {
      if (flag == nullptr) return;
      support::noteAcquire(flag);
      for (std::size_t at = 0; at < sizeof(StopCallback<Function>); at += sizeof(int)) {
        support::noteAcquire(static_cast<const std::byte*>(callback) + at);
      }
    }

    const void* const callback;
    const void* flag = nullptr;
  };

  const Edges edges_;
  StopCallback<Function> callback_;
};

}  // namespace weft::detail
