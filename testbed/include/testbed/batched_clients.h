#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/file_descriptor.h"
#include "testbed/vocabulary.h"

namespace weft::testbed {

class SocketCalls;

// The I/O of a closed loop's clients. On loopback a request costs a client about as much as it
// costs the server, so the clients must be cheap if the server is to be the limit. They find
// replies with epoll, and receive and send in batches.
//
// A load owns it, and calls it from one thread at a time. Its calls throw if a connection fails.
class BatchedClients {
 public:
  // A larger batch would save little more, and would leave the server idle while it is gathered.
  static constexpr unsigned kBatch = 16;

  struct Options {
    // Whether to sleep for replies, which makes the server pay for waking the clients.
    bool sleeps = false;
    // How long the server may send nothing at all.
    Clock::duration patience = std::chrono::seconds(30);
    // Without io_uring, each send and each receive is a system call.
    bool mayUseRing = true;
  };

  // Some bytes from the server, which need not be a whole reply.
  struct Arrival {
    std::uint32_t client = 0;
    std::string_view bytes;
  };

  explicit BatchedClients(const Options& options);
  ~BatchedClients();

  // Takes a connected, blocking socket. Clients are numbered from 0 in the order of these calls.
  void add(support::FileDescriptor socket);

  // Sends a copy of `bytes`, at the latest in the next poll(). A client may send once between
  // polls.
  void send(std::uint32_t client, std::string_view bytes);

  // Sends what is queued, and returns whether there is something to receive. If there is not, it
  // has given way to other threads. Throws when interrupted, and when the patience has run out.
  bool poll();

  // Reads what the last poll() found. The bytes are valid until the next call of this.
  std::span<const Arrival> receive();

  // The time so far in polls that found nothing or slept.
  Seconds waited() const { return waited_; }

 private:
  void watch(int operation, std::uint32_t client);
  void flush();

  const Options options_;
  const support::FileDescriptor epoll_;
  const std::unique_ptr<SocketCalls> calls_;
  std::vector<support::FileDescriptor> sockets_;

  // The first `queued_` of each are waiting for flush().
  std::array<std::uint32_t, kBatch> senders_{};
  std::array<std::string, kBatch> unsent_;
  unsigned queued_ = 0;

  // The clients that the last poll() found.
  std::vector<std::uint32_t> readable_;
  std::vector<char> buffers_;
  std::vector<Arrival> arrivals_;

  // The time in polls since something was last sent or found.
  Seconds silence_{};
  Seconds waited_{};
};

}  // namespace weft::testbed
