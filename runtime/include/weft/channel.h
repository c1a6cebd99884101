#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "weft/condition_variable.h"
#include "weft/deadline.h"
#include "weft/mutex.h"

namespace weft {

namespace detail {
template <typename Value, typename Handler>
class ReceiveCase;
template <typename Value, typename Source, typename Handler>
class SendCase;
}  // namespace detail

// A bounded first-in, first-out queue between any number of user threads and plain kernel
// threads. A deadline of zero seconds makes a call return without waiting for room or a value.
//
// Waiters are woken oldest first, but a running thread may take the value or the room before them.
template <typename Value>
class Channel {
 public:
  // Throws std::invalid_argument if `capacity` is zero.
  explicit Channel(std::size_t capacity) : capacity_(capacity) {
    if (capacity == 0) throw std::invalid_argument("a weft::Channel needs a capacity of 1 or more");
  }

  // Waits for room. False, with `value` untouched, if the channel is closed, at the deadline, or at
  // a stop.
  bool send(Value&& value, Deadline deadline = {}) { return send(std::move(value), deadline, {}); }
  bool send(const Value& value, Deadline deadline = {}) { return send(Value(value), deadline, {}); }
  bool send(Value&& value, Deadline deadline, const std::stop_token& stop) {
    if (stop.stop_requested()) return false;
    std::unique_lock lock(mutex_);
    return notFull_.waitUntil(lock, deadline, stop, [&] { return canPush(); }) &&
           push(std::move(value));
  }
  bool send(const Value& value, Deadline deadline, const std::stop_token& stop) {
    return send(Value(value), deadline, stop);
  }

  // Waits for a value. Nothing if the channel is closed and empty, at the deadline, or at a stop.
  std::optional<Value> receive(Deadline deadline = {}) { return receive(deadline, {}); }
  std::optional<Value> receive(Deadline deadline, const std::stop_token& stop) {
    std::optional<Value> value;
    if (stop.stop_requested()) return value;
    std::unique_lock lock(mutex_);
    if (notEmpty_.waitUntil(lock, deadline, stop, [&] { return canPop(); })) popInto(value);
    return value;
  }

  // Fails all sends from now on. What was sent can still be received.
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    notFull_.notifyAll();
    notEmpty_.notifyAll();
  }

  bool isClosed() const {
    const std::lock_guard lock(mutex_);
    return closed_;
  }

 private:
  template <typename, typename>
  friend class detail::ReceiveCase;
  template <typename, typename, typename>
  friend class detail::SendCase;

  // The caller of these four holds the mutex. The first two say whether the others may be called.
  bool canPush() const { return closed_ || values_.size() < capacity_; }
  bool canPop() const { return closed_ || !values_.empty(); }

  template <typename Source>
  bool push(Source&& value) {
    if (closed_) return false;
    try {
      values_.push_back(std::forward<Source>(value));
    } catch (...) {
      notFull_.notifyOne();  // The room is another sender's now.
      throw;
    }
    notEmpty_.notifyOne();
    return true;
  }

  void popInto(std::optional<Value>& value) {
    if (values_.empty()) return;
    try {
      value.emplace(std::move(values_.front()));
    } catch (...) {
      notEmpty_.notifyOne();  // The value is another receiver's now.
      throw;
    }
    values_.pop_front();
    notFull_.notifyOne();
  }

  mutable Mutex mutex_;
  ConditionVariable notFull_;
  ConditionVariable notEmpty_;
  const std::size_t capacity_;
  std::deque<Value> values_;
  bool closed_ = false;
};

}  // namespace weft
