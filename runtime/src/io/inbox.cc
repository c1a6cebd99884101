#include "io/inbox.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

namespace weft::detail {
namespace {

// An inbox is full with this much that has not been taken. A listener's is fed again once it is
// empty. A connection's is not, because bulk data is cheaper to read in large pieces.
constexpr std::size_t kMostBytes = std::size_t{32} * 1024;
constexpr std::size_t kMostSockets = 64;

// An empty inbox keeps no more memory than this.
constexpr std::size_t kKeptCapacity = 2048;

void closeAll(std::span<const std::byte> numbers) {
  for (; !numbers.empty(); numbers = numbers.subspan(sizeof(int))) {
    int fd = -1;
    std::memcpy(&fd, numbers.data(), sizeof fd);
    ::close(fd);
  }
}

}  // namespace

long Inbox::takeNews(std::span<std::byte> buffer) {
  if (data_.empty()) return -std::exchange(error_, 0);
  const std::size_t count = std::min(buffer.size(), data_.size() - taken_);
  std::copy_n(data_.data() + taken_, count, buffer.data());
  taken_ += count;
  if (taken_ == data_.size()) {
    taken_ = 0;
    data_.clear();
    if (data_.capacity() > kKeptCapacity) data_ = std::vector<std::byte>();
  }
  return static_cast<long>(count);
}

bool Inbox::isFed() {
  const std::lock_guard lock(mutex_);
  return isFed_;
}

void Inbox::discard() {
  const std::lock_guard lock(mutex_);
  if (isListener_) closeAll(std::span(data_).subspan(taken_));
  data_.clear();
  taken_ = 0;
}

bool Inbox::tryBeginFeeding() {
  const std::lock_guard lock(mutex_);
  if (!wantsFeeding() || hasNews()) return false;
  isHeld_.store(true, std::memory_order_relaxed);
  isFed_ = true;
  return true;
}

void Inbox::endFeeding() {
  const std::lock_guard lock(mutex_);
  isFed_ = false;
}

Inbox::Added Inbox::add(std::span<const std::byte> data) {
  const std::lock_guard lock(mutex_);
  const bool wasEmpty = data_.empty();
  // Nothing may follow a gap in the stream.
  if (error_ != 0) return {wasEmpty, true};
  data_.erase(data_.begin(), data_.begin() + static_cast<long>(std::exchange(taken_, 0)));
  try {
    data_.insert(data_.end(), data.begin(), data.end());
  } catch (const std::bad_alloc&) {
    if (isListener_) {
      closeAll(data);
    } else {
      error_ = ENOMEM;
    }
    hasGivenUp_.store(true, std::memory_order_relaxed);
    return {wasEmpty, true};
  }
  const bool isFull = data_.size() >= (isListener_ ? kMostSockets * sizeof(int) : kMostBytes);
  if (isFull && !isListener_) hasGivenUp_.store(true, std::memory_order_relaxed);
  return {wasEmpty, isFull};
}

void Inbox::fail(int error) {
  const std::lock_guard lock(mutex_);
  hasGivenUp_.store(true, std::memory_order_relaxed);
  // The kernel reports a connection's error only once. A listener's comes again if it lasts.
  if (!isListener_ && error != EAGAIN) error_ = error;
}

}  // namespace weft::detail
