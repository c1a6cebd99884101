// The cases of select(). Not for use by applications.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <stop_token>
#include <utility>

#include "weft/channel.h"
#include "weft/deadline.h"
#include "weft/detail/export.h"

namespace weft::detail {

// What the library knows of one case. The thread that calls select() owns it, and no other uses it.
struct SelectCase {
  // For a channel: its mutex, and the condition that it notifies when the case may have become
  // ready. Both functions are called under that mutex, and `complete` only if `isReady`.
  Mutex* mutex = nullptr;
  ConditionVariable* changed = nullptr;
  bool (*isReady)(const SelectCase&) = nullptr;
  void (*complete)(SelectCase&) = nullptr;
  // For onDeadline().
  Deadline deadline;
  // For onStop().
  const std::stop_token* stop = nullptr;
};

// Waits until a case is ready, completes it, and returns its index.
WEFT_API std::size_t select(std::span<SelectCase* const> cases);

// Each class below adds handle(), which calls the handler of a completed case.

template <typename Value, typename Handler>
class [[nodiscard]] ReceiveCase : public SelectCase {
 public:
  ReceiveCase(Channel<Value>& channel, Handler handler)
      : channel_(channel), handler_(std::move(handler)) {
    mutex = &channel.mutex_;
    changed = &channel.notEmpty_;
    isReady = [](const SelectCase& self) {
      return static_cast<const ReceiveCase&>(self).channel_.canPop();
    };
    complete = [](SelectCase& base) {
      auto& self = static_cast<ReceiveCase&>(base);
      self.channel_.popInto(self.value_);
    };
  }

  auto handle() { return handler_(std::move(value_)); }

 private:
  Channel<Value>& channel_;
  Handler handler_;
  std::optional<Value> value_;
};

template <typename Value, typename Source, typename Handler>
class [[nodiscard]] SendCase : public SelectCase {
 public:
  SendCase(Channel<Value>& channel, Source&& value, Handler handler)
      : channel_(channel), value_(std::forward<Source>(value)), handler_(std::move(handler)) {
    mutex = &channel.mutex_;
    changed = &channel.notFull_;
    isReady = [](const SelectCase& self) {
      return static_cast<const SendCase&>(self).channel_.canPush();
    };
    complete = [](SelectCase& base) {
      auto& self = static_cast<SendCase&>(base);
      self.wasSent_ = self.channel_.push(std::forward<Source>(self.value_));
    };
  }

  auto handle() { return handler_(wasSent_); }

 private:
  Channel<Value>& channel_;
  Source&& value_;
  Handler handler_;
  bool wasSent_ = false;
};

template <typename Handler>
class [[nodiscard]] DeadlineCase : public SelectCase {
 public:
  DeadlineCase(Deadline time, Handler handler) : handler_(std::move(handler)) { deadline = time; }

  auto handle() { return handler_(); }

 private:
  Handler handler_;
};

template <typename Handler>
class [[nodiscard]] StopCase : public SelectCase {
 public:
  StopCase(const std::stop_token& token, Handler handler) : handler_(std::move(handler)) {
    stop = &token;
  }

  auto handle() { return handler_(); }

 private:
  Handler handler_;
};

template <typename Case>
inline constexpr bool kIsStopCase = false;
template <typename Handler>
inline constexpr bool kIsStopCase<StopCase<Handler>> = true;

template <typename Result, typename First, typename... Rest>
Result handleCase(std::size_t index, First& first, Rest&... rest) {
  if constexpr (sizeof...(Rest) != 0) {
    if (index != 0) return handleCase<Result>(index - 1, rest...);
  }
  return first.handle();
}

}  // namespace weft::detail
