#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include "weft/condition_variable.h"
#include "weft/deadline.h"
#include "weft/mutex.h"

namespace weft {

// A bounded first-in, first-out queue between any number of user threads and plain kernel
// threads. A deadline of zero seconds makes a call return without waiting for room or a value.
template <typename Value>
class Channel {
 public:
  // Throws std::invalid_argument if `capacity` is zero.
  explicit Channel(std::size_t capacity) : capacity_(capacity) {
    if (capacity == 0) throw std::invalid_argument("a weft::Channel needs a capacity of 1 or more");
  }

  // Waits for room. False, with `value` untouched, if the channel is closed or at the deadline.
  bool send(Value&& value, Deadline deadline = {}) {
    std::unique_lock lock(mutex_);
    const auto ready = [&] { return closed_ || values_.size() < capacity_; };
    if (!notFull_.waitUntil(lock, deadline, ready) || closed_) return false;
    try {
      values_.push_back(std::move(value));
    } catch (...) {
      notFull_.notifyOne();  // The room is another sender's now.
      throw;
    }
    notEmpty_.notifyOne();
    return true;
  }
  bool send(const Value& value, Deadline deadline = {}) { return send(Value(value), deadline); }

  // Waits for a value. Nothing if the channel is closed and empty, or at the deadline.
  std::optional<Value> receive(Deadline deadline = {}) {
    std::unique_lock lock(mutex_);
    notEmpty_.waitUntil(lock, deadline, [&] { return closed_ || !values_.empty(); });
    std::optional<Value> value;
    if (values_.empty()) return value;
    try {
      value.emplace(std::move(values_.front()));
    } catch (...) {
      notEmpty_.notifyOne();  // The value is another receiver's now.
      throw;
    }
    values_.pop_front();
    notFull_.notifyOne();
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
  mutable Mutex mutex_;
  ConditionVariable notFull_;
  ConditionVariable notEmpty_;
  const std::size_t capacity_;
  std::deque<Value> values_;
  bool closed_ = false;
};

}  // namespace weft
