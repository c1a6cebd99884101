#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace weft::host {

class Outbox;

// What the host library knows about one descriptor number, for the sake of holding writes to it. A
// *client socket* is one that the server has accepted, and of which it has made no copy. Records
// are never freed. Any thread may call them, also in a signal handler.
//
// Bytes must never be held for a number that is being closed, or they could reach its next owner.
// An Outbox, under its lock,
//   H1. stores itself in `holder`;
//   H2. loads the state, and backs out unless the socket is holdable.
// Whoever closes or copies the descriptor
//   C1. calls retire();
//   C2. loads `holder`, and has that outbox send its bytes.
// All four are sequentially consistent, so H2 sees C1 or C2 sees H1.
class alignas(32) ClientSocket {
 public:
  // Null if no socket with a number near `fd` has been accepted.
  static ClientSocket* find(int fd) {
    const auto number = static_cast<unsigned>(fd);
    if (number >= kChunks * kPerChunk) return nullptr;
    ClientSocket* const chunk = chunks_[number / kPerChunk].load(std::memory_order_acquire);
    return chunk != nullptr ? &chunk[number % kPerChunk] : nullptr;
  }
  // One more than the highest number that find() has a record for.
  static unsigned limit() { return limit_.load(); }

  // Reads the system's settings. Call it once, before the first noteAccepted().
  static void prepare();
  static void noteAccepted(int fd);
  // For a forked child.
  static void forgetAll();
  // Another process may have written to any socket, so all estimates of room are void.
  static void doubtAllRoom() { generation_.fetch_add(1, std::memory_order_relaxed); }

  bool isClient() const { return state_.load() != State::kOther; }
  bool isHoldable() const { return state_.load() == State::kHoldable; }
  bool isKnownToBlock() const { return state_.load() == State::kUnsuitable; }

  // The number no longer stands for a client socket.
  void retire() { state_.store(State::kOther); }
  // The server has changed the socket's flags or options.
  void checkAgain();

  // Sets aside room in the kernel's send buffer for `size` bytes. Returns false if there is none,
  // or if this is not a non-blocking TCP or Unix stream socket. It seldom makes a system call.
  bool reserveRoom(int fd, std::size_t size, bool startsSend);
  // Counts a write that goes straight to the kernel.
  void noteDirectWrite(std::size_t size);

  // Whether no other thread has written to the socket. The room that one thread finds could be
  // taken by another's write, so a socket with two writers is retired.
  bool isOnlyWriter(pthread_t thread);

  // A held write has failed. No more are held, and takeLateError() gives the error once.
  void fail(int error);
  // 0 if there is none.
  int takeLateError() {
    return lateError_.load(std::memory_order_relaxed) != 0 ? lateError_.exchange(0) : 0;
  }

  // Notes a write in the given pass of a worker. Returns whether the client seems to pipeline its
  // requests: this pass or the socket's last has had several writes.
  bool noteWriteIn(std::uint16_t pass);
  // Whether the socket has had enough writes to be worth the system calls that check it.
  bool isLongLived() const { return writes_.load(std::memory_order_relaxed) >= kWritesOfLongLived; }

  // The outbox that has bytes for the socket, or null.
  std::atomic<Outbox*> holder{nullptr};
  // Where those bytes are in that outbox, whose lock guards this.
  std::uint16_t place = 0;

 private:
  enum class State : std::uint8_t { kOther, kUnchecked, kHoldable, kUnsuitable };

  static constexpr unsigned kChunks = 1024;
  static constexpr unsigned kPerChunk = 1024;
  static constexpr std::uint8_t kWritesOfLongLived = 4;

  bool check(int fd);
  int askForRoom(int fd) const;

  static constinit inline std::atomic<ClientSocket*> chunks_[kChunks]{};
  static constinit inline std::atomic<unsigned> limit_ = 0;
  static constinit inline std::atomic<std::uint16_t> generation_ = 0;

  std::atomic<State> state_{State::kOther};
  std::atomic<std::uint8_t> lateError_{0};
  // The bits that tell the first writer's pthread_t from others. 0 before the first write.
  std::atomic<std::uint32_t> writer_{0};
  // Threads that write to one socket at the same moment may spoil the fields from here on. None of
  // them decides which bytes go where.
  std::atomic<std::uint8_t> writes_{0};
  std::atomic<bool> hadSeveralWrites_{false};
  std::atomic<std::uint16_t> lastPass_{0};
  // room_ counts only while this equals generation_.
  std::atomic<std::uint16_t> roomGeneration_{0};
  // The send buffer has at least this many bytes free, counted as the kernel counts them.
  std::atomic<int> room_{0};
  // The socket's TCP_NOTSENT_LOWAT, which limits the buffer further.
  std::atomic<int> mostUnsent_{0};
};

}  // namespace weft::host
