// Not for use by applications.
#pragma once

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

namespace weft::detail {

// What a call on one thread returned or threw, for another to collect. References are copied.
template <typename Result>
class Outcome {
 public:
  template <typename Function>
  void capture(Function& function) noexcept {
    try {
      if constexpr (std::is_void_v<Result>) {
        function();
      } else {
        value_.emplace(function());
      }
    } catch (...) {
      exception_ = std::current_exception();
    }
  }

  // Null unless the call threw.
  const std::exception_ptr& exception() const { return exception_; }

  Result take() {
    if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
    if constexpr (!std::is_void_v<Result>) return std::move(*value_);
  }

 private:
  std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> value_;
  std::exception_ptr exception_;
};

template <typename Function>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<std::decay_t<Function>&>>;

}  // namespace weft::detail
