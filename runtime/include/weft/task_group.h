// Threads that cannot outlive a scope.
#pragma once

#include <atomic>
#include <exception>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/deadline.h"
#include "weft/detail/export.h"
#include "weft/detail/stop_callback.h"
#include "weft/thread.h"
#include "weft/wait_group.h"

namespace weft {

// Owns any number of threads, its *tasks*, which share one stop token. Declare it after the
// variables that the tasks use, and they can use them by reference.
//
// The first exception that escapes a task stops the group, and join() throws it. Later ones are
// dropped. So is a std::system_error of std::errc::operation_canceled once the group is stopped,
// since that only reports the stop. A stop is a request: a task has to pass the token to its waits,
// or look at it. A group that has been stopped stays so.
//
// User threads and plain kernel threads may own one. Its tasks may call spawn(), requestStop() and
// stopToken(), and so may any other thread. Only the owner calls join().
class TaskGroup {
 public:
  // A stop of `parent` stops this group too, but not the other way round.
  explicit TaskGroup(const std::stop_token& parent = {})
      : token_(source_.get_token()), parentLink_(parent, PassOnStop{&source_}) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // Calls join(), and so may throw. If the scope is being left by an exception, it stops the tasks
  // first, and drops their exceptions. The first group of a process to wait a second for its tasks
  // then says so on standard error.
  ~TaskGroup() noexcept(false) {
    if (std::uncaught_exceptions() > exceptionsBefore_) {
      source_.request_stop();
      awaitTasksWhileUnwinding();
    } else {
      join();
    }
  }

  // Starts `function` as createThreadOrWait() does, even if the group has been stopped. It takes
  // the group's token as a `const std::stop_token&`, or takes nothing, and it returns void. One of
  // up to 40 bytes needs no allocation.
  template <typename Function>
  void spawn(Function&& function, ThreadClass threadClass = kDefaultClass) {
    running_.add();
    try {
      createThreadOrWait(Task<std::decay_t<Function>>(*this, std::forward<Function>(function)),
                         threadClass);
    } catch (...) {
      running_.done();
      throw;
    }
  }

  // Waits for the tasks. At the deadline or a stop it stops the group, and goes on waiting. So
  // however it ends, every task has ended, and its function and ThreadLocal values are destroyed.
  //
  // Throws the group's first exception, once. Otherwise it returns false if the group has been
  // stopped, for whatever reason, and true if not. More tasks may be spawned afterwards.
  bool join(Deadline deadline = {}, const std::stop_token& stop = {}) {
    if (!running_.wait(deadline, stop)) {
      source_.request_stop();
      running_.wait();
    }
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return !token_.stop_requested();
  }

  void requestStop() noexcept {
    // The tasks may end, and the owner destroy the group, before the request returns.
    std::stop_source(source_).request_stop();
  }
  const std::stop_token& stopToken() const noexcept { return token_; }

 private:
  // What a task's thread runs. It destroys the function itself, because the function's captures
  // have to be gone before join() can return.
  template <typename Function>
  class Task {
   public:
    template <typename Source>
    Task(TaskGroup& group, Source&& function)
        : group_(&group), function_(std::forward<Source>(function)) {}
    Task(Task&& other) noexcept(std::is_nothrow_move_constructible_v<Function>)
        : group_(other.group_), function_(std::move(other.function_)) {}
    ~Task() {
      if (group_ != nullptr) function_.~Function();
    }

    void operator()() noexcept {
      try {
        static_assert(std::is_void_v<decltype(call())>,
                      "a task's result would be lost: store it through a reference, or throw");
        call();
      } catch (...) {
        group_->fail();
      }
      function_.~Function();
      std::exchange(group_, nullptr)->endTask();
    }

   private:
    auto call() {
      if constexpr (std::is_invocable_v<Function&, const std::stop_token&>) {
        return function_(group_->token_);
      } else {
        return function_();
      }
    }

    // Null once the function has been destroyed.
    TaskGroup* group_;
    union {
      Function function_;
    };
  };

  struct PassOnStop {
    void operator()() const noexcept { source->request_stop(); }
    std::stop_source* source;
  };

  // A task calls the first from the handler of its exception, and the second as its last act.
  void fail() noexcept {
    if (token_.stop_requested() && isHandlingCancellation()) return;
    if (!hasFailed_.exchange(true, std::memory_order_relaxed)) error_ = std::current_exception();
    source_.request_stop();
  }
  WEFT_API void endTask() noexcept;

  WEFT_API void awaitTasksWhileUnwinding() noexcept;

  // Whether the exception that is being handled says only that a call was cancelled.
  WEFT_API static bool isHandlingCancellation() noexcept;

  // All code that uses these two is inline, so that a program's ThreadSanitizer sees it.
  std::stop_source source_;
  const std::stop_token token_;
  WaitGroup running_;
  // Only the task that sets `hasFailed_` writes `error_`.
  std::exception_ptr error_;
  std::atomic<bool> hasFailed_{false};
  const int exceptionsBefore_ = std::uncaught_exceptions();
  detail::StopCallback<PassOnStop> parentLink_;
};

}  // namespace weft
