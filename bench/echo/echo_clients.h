#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "bench/vocabulary.h"
#include "testbed/batched_clients.h"

namespace weft::bench {

// Clients of an echo server on loopback. Each sends 64 bytes, and sends again as soon as they are
// back. One measurement of the echo experiment owns them, and they all run on its thread.
class EchoClients {
 public:
  EchoClients(int port, int count);

  // Returns each round trip in µs, once every client has made one and `duration` has passed. Throws
  // at a wrong reply, or after half a minute without any.
  Samples run(Clock::duration duration);

  // The time so far in which the clients had no reply to handle.
  Seconds waited() const { return io_.waited(); }

 private:
  struct Client {
    Clock::time_point sentAt;
    std::array<std::uint64_t, 8> message{};
    // How many of its bytes are back.
    std::size_t received = 0;

    std::string_view bytes() const {
      return {reinterpret_cast<const char*>(message.data()), sizeof message};
    }
  };

  void send(std::uint32_t client, Clock::time_point now);
  // Returns whether the client's whole message is back.
  bool check(const BatchedClients::Arrival& arrival);

  BatchedClients io_;
  std::vector<Client> clients_;
  std::uint64_t lastMessage_ = 0;
};

}  // namespace weft::bench
