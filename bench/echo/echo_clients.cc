#include "echo_clients.h"

#include <sys/socket.h>

#include <stdexcept>

#include "testbed/loopback.h"

namespace weft::bench {

// The clients poll, so that no server pays for waking them.
EchoClients::EchoClients(int port, int count)
    : io_({.patience = std::chrono::seconds(30)}), clients_(count) {
  // A listener's queue that overflows costs a second, so let the server catch up now and then.
  constexpr int kBetweenRoundTrips = 100;
  for (std::uint32_t client = 0; client < clients_.size(); ++client) {
    auto socket = connectToLoopback(port);
    // Closing then resets the connection, so that no port stays in TIME_WAIT.
    const linger abort{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
    io_.add(std::move(socket));
    if (client % kBetweenRoundTrips != 0) continue;
    send(client, Clock::now());
    for (bool isBack = false; !isBack;) {
      if (!io_.poll()) continue;
      for (const auto& arrival : io_.receive()) isBack = check(arrival);
    }
  }
}

void EchoClients::send(std::uint32_t client, Clock::time_point now) {
  Client& own = clients_[client];
  own.message.fill(++lastMessage_);
  own.sentAt = now;
  own.received = 0;
  io_.send(client, own.bytes());
}

bool EchoClients::check(const BatchedClients::Arrival& arrival) {
  Client& client = clients_[arrival.client];
  if (!client.bytes().substr(client.received).starts_with(arrival.bytes)) {
    throw std::runtime_error("the echo server's reply was wrong");
  }
  client.received += arrival.bytes.size();
  return client.received == client.bytes().size();
}

Samples EchoClients::run(Clock::duration duration) {
  Samples latencies;
  latencies.reserve(std::size_t{1} << 20);
  const auto end = Clock::now() + duration;
  for (std::uint32_t client = 0; client < clients_.size(); ++client) send(client, Clock::now());
  for (std::size_t outstanding = clients_.size(); outstanding != 0;) {
    if (!io_.poll()) continue;
    const auto arrivals = io_.receive();
    const auto now = Clock::now();
    for (const auto& arrival : arrivals) {
      if (!check(arrival)) continue;
      latencies.push_back(1e6 * Seconds(now - clients_[arrival.client].sentAt).count());
      if (now < end) {
        send(arrival.client, now);
      } else {
        --outstanding;
      }
    }
  }
  return latencies;
}

}  // namespace weft::bench
