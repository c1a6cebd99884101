// Threads that end with a result or an exception.
#pragma once

#include <memory>
#include <stdexcept>
#include <utility>

#include "weft/deadline.h"
#include "weft/detail/outcome.h"
#include "weft/thread.h"

namespace weft {

template <typename Result>
class Future;

template <typename Function>
Future<detail::ResultOf<Function>> async(Function&& function,
                                         ThreadClass threadClass = kDefaultClass);

// The result of a thread that async() started. Destroying it does not wait: the thread runs on
// and its result is dropped.
template <typename Result>
class [[nodiscard]] Future {
 public:
  Future() = default;
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;

  // For join(), which can wait with a deadline, and for signal().
  ThreadId thread() const { return thread_; }

  // Joins the thread, and returns what it returned or throws what it threw. Throws
  // std::logic_error if there is no result to get, as on a second call.
  Result get() {
    if (!outcome_) throw std::logic_error("this weft::Future has no result; call get() only once");
    join(thread_);
    return std::exchange(outcome_, nullptr)->take();
  }

 private:
  template <typename Function>
  friend Future<detail::ResultOf<Function>> async(Function&& function, ThreadClass threadClass);

  ThreadId thread_;
  std::shared_ptr<detail::Outcome<Result>> outcome_;
};

// Starts `function` as createThreadOrWait() does.
template <typename Function>
Future<detail::ResultOf<Function>> async(Function&& function, ThreadClass threadClass) {
  using Result = detail::ResultOf<Function>;
  Future<Result> future;
  future.outcome_ = std::make_shared<detail::Outcome<Result>>();
  future.thread_ = createThreadOrWait(
      [outcome = future.outcome_, call = std::forward<Function>(function)]() mutable {
        outcome->capture(call);
      },
      threadClass);
  return future;
}

}  // namespace weft
