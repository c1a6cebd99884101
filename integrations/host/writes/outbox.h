#pragma once

#include <sys/uio.h>

#include <array>
#include <atomic>
#include <chrono>
#include <span>

#include "host/writes/client_socket.h"
#include "hosting/hosting.h"
#include "support/futex.h"
#include "weft/thread.h"

namespace weft::host {

// The bytes that one worker has written to client sockets, and that the kernel does not have yet.
// A worker borrows an outbox for its lifetime, and only it calls hold() and handOff(). Any thread
// may call the rest. No signal handler may run on a thread while it is inside a call.
//
// There are two *batches*. The worker fills one while the other is being sent, by itself or by any
// other thread. One thread sends at a time, so each socket's bytes stay in order.
class Outbox {
 public:
  using Clock = std::chrono::steady_clock;

  // Null if there is no memory. Outboxes are never freed, so a pointer to one stays valid.
  static Outbox* borrow();
  // The outbox must be empty.
  void giveBack() { isBorrowed_.store(false); }

  // Each outbox that there is, as a list.
  static Outbox* first() { return first_.load(); }
  Outbox* next() const { return next_; }
  // For a forked child.
  static void forgetAll() { first_ = nullptr; }

  // Copies the `size` bytes of `parts`. Returns false instead if the batch is full, or if the
  // socket has bytes in another outbox or has just been retired.
  bool hold(ClientSocket& socket, int fd, std::span<const iovec> parts, std::size_t size);

  // Whether no bytes are held, and none are being sent.
  bool isEmpty() const { return sockets_.load() == 0; }
  // When the oldest write of the batch that is being filled was held. The latest time if none was.
  Clock::time_point fillingSince() const { return fillingSince_.load(std::memory_order_relaxed); }

  // Returns once the kernel has all that was held before the call. `core` is as in sendAll().
  void send(CoreId core);
  // Has a user thread of this class do that. A run must exist. Returns false if there is no room
  // for the thread.
  bool handOff(ThreadClass senderClass);

  // How long all sending has taken so far.
  std::chrono::nanoseconds timeSending() const { return timeSending_.load(); }
  // Whether the kernel has lately refused bytes for which it had shown room.
  static bool isKernelShortOfMemory();

 private:
  // The writes to each socket are joined, and make one send.
  struct Batch {
    static constexpr std::size_t kMostSockets = 512;
    static constexpr std::size_t kMostBytes = std::size_t{128} * 1024;

    // Null if the batch has no bytes for the socket.
    hosting::Send* sendOf(const ClientSocket& socket);

    std::size_t count = 0;
    std::size_t used = 0;
    std::array<hosting::Send, kMostSockets> sends;
    std::array<ClientSocket*, kMostSockets> sockets;
    std::array<std::byte, kMostBytes> bytes;
  };

  enum class Sender { kNone, kRunning, kRunAgain };

  void runSender();

  static constinit inline std::atomic<Outbox*> first_ = nullptr;

  Outbox* next_ = nullptr;
  std::atomic<bool> isBorrowed_ = true;
  std::atomic<Sender> sender_ = Sender::kNone;
  // How many sockets have this as their holder. It changes under fillMutex_.
  std::atomic<int> sockets_ = 0;
  std::atomic<Clock::time_point> fillingSince_ = Clock::time_point::max();
  std::atomic<std::chrono::nanoseconds> timeSending_{};

  // Guards the batch that is not being filled. It is taken before fillMutex_.
  support::KernelMutex sendMutex_;
  // Guards filling_, the batch that it points to, and the sockets' places.
  support::KernelMutex fillMutex_;
  std::array<Batch, 2> batches_;
  Batch* filling_ = batches_.data();
};

}  // namespace weft::host
