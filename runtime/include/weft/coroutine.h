// Lets a C++20 coroutine await a Future. weft.h does not include this header.
#pragma once

#include <chrono>
#include <coroutine>

#include "weft/future.h"
#include "weft/thread.h"

namespace weft {

namespace detail {

// One co_await of a Future. It lives in the coroutine's frame, as a temporary Future does.
template <typename Result>
struct FutureAwaiter {
  // NOLINTBEGIN(readability-identifier-naming): the language chooses these names.
  bool await_ready() const { return future.wait(std::chrono::seconds(0)); }
  void await_suspend(std::coroutine_handle<> coroutine) const {
    createThreadOrWait([&awaited = future, coroutine] {
      awaited.wait();
      coroutine.resume();
    });
  }
  Result await_resume() const { return future.get(); }
  // NOLINTEND(readability-identifier-naming)

  Future<Result>& future;
};

}  // namespace detail

// `co_await future` returns or throws what future.get() would. It works in any coroutine type that
// accepts other libraries' awaitables.
//
// If the result is there, the coroutine goes straight on. Otherwise its caller goes on, and a new
// user thread waits for the result and resumes the coroutine. So a runtime must be running, and the
// coroutine must not be destroyed meanwhile.
template <typename Result>
detail::FutureAwaiter<Result> operator co_await(Future<Result>& future) {
  return {future};
}
template <typename Result>
detail::FutureAwaiter<Result> operator co_await(Future<Result>&& future) {
  return {future};
}

}  // namespace weft
