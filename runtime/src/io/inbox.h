#pragma once

#include <atomic>
#include <boost/intrusive/list_hook.hpp>
#include <cerrno>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "os/kernel_wait.h"

namespace weft::detail {

struct IoState;

// What a core has read ahead for one Descriptor: bytes, or for a listener the numbers of accepted
// sockets. It holds copies, so it needs nothing of the core and outlasts the run. The descriptor's
// IoState owns it, together with a ring that has a request for it. Any thread may call it.
//
// While it is *fed*, a ring may take data from the socket at any moment, so readers must take
// theirs from here. At other times they empty it first, and then go to the socket themselves.
class Inbox {
 public:
  Inbox(IoState& state, bool isListener) : state_(state), isListener_(isListener) {}

  IoState& state() const { return state_; }
  bool isListener() const { return isListener_; }

  // ---- For the descriptor's users. Results are counts, or minus an error number. ----

  // Moves data to `buffer`, or returns an error that the ring met. With neither, it returns -EAGAIN
  // while the inbox is fed, and otherwise `fromSocket()`.
  // It sets `isDrained` if an edge will announce whatever comes next.
  template <typename FromSocket>
  long take(std::span<std::byte> buffer, bool& isDrained, FromSocket fromSocket) {
    const std::lock_guard lock(mutex_);
    if (!hasNews()) return isFed_ ? -EAGAIN : fromSocket();
    const long result = takeNews(buffer);
    isDrained = isFed_ && !hasNews();
    return result;
  }

  // The same, but it takes nothing, and returns 1 if take() would find something here.
  template <typename FromSocket>
  long peek(FromSocket fromSocket) {
    const std::lock_guard lock(mutex_);
    if (hasNews()) return 1;
    return isFed_ ? -EAGAIN : fromSocket();
  }

  bool isFed();
  // Whether a ring has a request for the socket, which keeps the socket open even after close(2).
  bool isHeld() const { return isHeld_.load(std::memory_order_acquire); }
  bool wantsFeeding() const { return !isHeld() && !hasGivenUp_.load(std::memory_order_relaxed); }

  // Closes the accepted sockets that nobody has taken.
  void discard();

  // ---- For the ReadAhead that feeds it ----

  // False if it is held already, or still has something for its readers.
  bool tryBeginFeeding();
  void endFeeding();
  void endHolding() { isHeld_.store(false, std::memory_order_release); }

  struct Added {
    bool wasEmpty;
    // The ring must stop feeding it.
    bool isFull;
  };
  Added add(std::span<const std::byte> data);
  // The ring has met an error, and so the socket is read directly from now on.
  void fail(int error);

  // These two are that ReadAhead's, from tryBeginFeeding() until endHolding().
  boost::intrusive::list_member_hook<> hook;
  std::shared_ptr<Inbox> keptAlive;

 private:
  bool hasNews() const { return !data_.empty() || error_ != 0; }
  long takeNews(std::span<std::byte> buffer);

  IoState& state_;
  const bool isListener_;
  std::atomic<bool> isHeld_{false};
  std::atomic<bool> hasGivenUp_{false};

  // It guards the rest.
  KernelMutex mutex_;
  bool isFed_ = false;
  // To be returned once, after the data; or 0.
  int error_ = 0;
  // Readers have had the first `taken_` bytes. It is cleared when they have had all.
  std::vector<std::byte> data_;
  std::size_t taken_ = 0;
};

}  // namespace weft::detail
