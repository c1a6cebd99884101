#pragma once

#include <cstdint>
#include <vector>

#include "bench/vocabulary.h"
#include "support/file_descriptor.h"

namespace weft::bench {

// Clients of an echo server on loopback. Each sends 64 bytes, and sends again as soon as they are
// back. One measurement of the echo experiment owns them, and they all run on its thread.
class EchoClients {
 public:
  EchoClients(int port, int count);
  ~EchoClients();

  // Returns each round trip in µs, once every client has made one and `duration` has passed. Throws
  // at a wrong reply, or after ten seconds without any.
  Samples run(Clock::duration duration);

 private:
  struct Client {
    support::FileDescriptor socket;
    Clock::time_point sentAt;
    std::uint64_t message = 0;
  };

  void send(Client& client);
  static void receive(Client& client);

  support::FileDescriptor epoll_;
  std::vector<Client> clients_;
  std::uint64_t lastMessage_ = 0;
};

}  // namespace weft::bench
