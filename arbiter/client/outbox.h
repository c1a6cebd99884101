#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "protocol/messages.h"
#include "support/file_descriptor.h"

namespace weft::arbiter {

// A Session owns this, and any thread may send through it.
//
// It sends messages in order and never waits for the arbiter. What its socket has no room for is
// queued. The queue stays short: a request, a keep or a protect replaces the one that it outdates,
// and a thread that has blocked sends nothing until it is answered.
class Outbox {
 public:
  // Throws std::system_error.
  Outbox();

  // Any thread may call this. False if the connection is broken.
  bool send(int connection, const Message& message) noexcept;

  // Sends what is queued whenever there is room, and returns once the other end has closed.
  void serveUntilHangUp(int connection) noexcept;

 private:
  bool flush(int connection);

  // An eventfd that tells serveUntilHangUp() of the first queued message.
  support::FileDescriptor doorbell_;
  // Whether queue_ has anything. While it has not, senders take no lock, so that one that the
  // arbiter preempts holds up no other. Cleared only after the last queued message has gone.
  std::atomic<bool> backlogged_ = false;
  std::mutex mutex_;
  std::vector<Message> queue_;
};

}  // namespace weft::arbiter
