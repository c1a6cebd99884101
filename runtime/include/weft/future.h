// Threads that end with a result or an exception.
#pragma once

#include <memory>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "weft/deadline.h"
#include "weft/detail/outcome.h"
#include "weft/thread.h"
#include "weft/wait_group.h"

namespace weft {

namespace detail {
// What a Promise shares with its Future, which has no thread to join.
template <typename Result>
struct PromisedOutcome : Outcome<Result> {
  WaitGroup unset{1};
};
}  // namespace detail

template <typename Result>
class Future;
template <typename Result>
class Promise;

template <typename Function>
Future<detail::ResultOf<Function>> async(Function&& function,
                                         ThreadClass threadClass = kDefaultClass);

// The result of a thread that async() started, or of a Promise. Destroying it does not wait: the
// thread runs on and its result is dropped. A TaskGroup is for threads that must not outlive a
// scope.
template <typename Result>
class [[nodiscard]] Future {
 public:
  Future() = default;
  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;

  // The thread that async() started. It is a false id if the result comes from a Promise.
  ThreadId thread() const { return thread_; }

  // Waits until get() would not; false at the deadline or a stop, which do nothing to the thread.
  // Throws std::logic_error if there is no result to get, as after get().
  bool wait(Deadline deadline = {}, const std::stop_token& stop = {}) const {
    if (!outcome_) throw std::logic_error("this weft::Future has no result; call get() only once");
    if (thread_) return join(thread_, deadline, stop);
    return static_cast<detail::PromisedOutcome<Result>&>(*outcome_).unset.wait(deadline, stop);
  }

  // Calls wait(), and then returns the result or throws the exception that took its place.
  Result get() {
    wait();
    return std::exchange(outcome_, nullptr)->take();
  }

 private:
  friend class Promise<Result>;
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
