// A Future whose result comes from a call, not from the end of a thread.
#pragma once

#include <exception>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "weft/detail/export.h"
#include "weft/future.h"

namespace weft {

namespace detail {
// Throws std::future_error. It is in the library so that this header can do without <future>.
[[noreturn]] WEFT_API void throwBrokenPromise();
}  // namespace detail

// Gives one Future its result, for example from another library's callback. Any thread may do that,
// user or plain, and it never waits. Only one thread at a time may call a Promise.
//
// If it is destroyed or assigned to without a result, Future::get() throws a std::future_error of
// std::future_errc::broken_promise.
template <typename Result>
class Promise {
 public:
  Promise() : outcome_(std::make_shared<detail::PromisedOutcome<Result>>()) {}
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise other) noexcept {
    std::swap(outcome_, other.outcome_);
    std::swap(hasFuture_, other.hasFuture_);
    std::swap(isSet_, other.isSet_);
    return *this;
  }
  ~Promise() {
    if (outcome_ && !isSet_) set([]() -> Result { detail::throwBrokenPromise(); });
  }

  // Throws std::logic_error on a second call.
  Future<Result> getFuture() {
    if (!outcome_ || std::exchange(hasFuture_, true)) {
      throw std::logic_error(
          "this weft::Promise has no future to give; call getFuture() only once");
    }
    Future<Result> future;
    future.outcome_ = outcome_;
    return future;
  }

  // These throw std::logic_error if the result has been set. The thread that gets the result may
  // destroy the promise at once. If making a Result from `value` throws, get() throws that.
  template <typename Value = Result>
    requires std::is_convertible_v<Value, Result>
  void setValue(Value&& value) {
    set([&]() -> Result { return std::forward<Value>(value); });
  }
  void setValue()
    requires std::is_void_v<Result>
  {
    set([] {});
  }
  // Throws std::invalid_argument if `exception` is null.
  void setException(std::exception_ptr exception) {
    if (!exception) throw std::invalid_argument("weft::Promise::setException() needs an exception");
    set([&]() -> Result { std::rethrow_exception(std::exchange(exception, nullptr)); });
  }

 private:
  template <typename Function>
  void set(Function function) {
    if (!outcome_ || std::exchange(isSet_, true)) {
      throw std::logic_error("this weft::Promise has been set or moved from; set it only once");
    }
    outcome_->capture(function);
    outcome_->unset.done();
  }

  // Null once the promise has been moved from.
  std::shared_ptr<detail::PromisedOutcome<Result>> outcome_;
  bool hasFuture_ = false;
  bool isSet_ = false;
};

}  // namespace weft
